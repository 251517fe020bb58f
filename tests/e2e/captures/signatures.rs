//! Generates functions with random signatures, and compares every captured value with what was passed.

use itt_tests::paths::{text, work_folder};
use itt_tests::{Program, Random, Scratch};
use serde_json::{Value, json};

const FUNCTIONS: usize = 60;
const STRUCTS: usize = 16;
const INTEGERS: [(&str, u32, bool); 8] = [
    ("signed char", 8, true),
    ("unsigned char", 8, false),
    ("short", 16, true),
    ("unsigned short", 16, false),
    ("int", 32, true),
    ("unsigned", 32, false),
    ("long", 64, true),
    // The trace processor shows the top bit as a sign.
    ("unsigned long", 63, false),
];

#[derive(Clone)]
enum Type {
    Integer { name: &'static str, bits: u32, signed: bool },
    Float(&'static str),
    Struct { name: String, fields: Vec<Type> },
}

/// A scalar inside a parameter or result: the expression that reads it, and its value.
type Leaf = (String, Value);

impl Type {
    fn random(random: &mut Random, structs: &[Type]) -> Type {
        match random.below(10) {
            0..3 => Type::Float(["float", "double"][random.below(2)]),
            3..6 if !structs.is_empty() => structs[random.below(structs.len())].clone(),
            _ => {
                let (name, bits, signed) = INTEGERS[random.below(INTEGERS.len())];
                Type::Integer { name, bits, signed }
            }
        }
    }

    fn name(&self) -> &str {
        match self {
            Type::Integer { name, .. } | Type::Float(name) => name,
            Type::Struct { name, .. } => name,
        }
    }

    /// Returns a C expression for a random value, and notes its scalars under `path`.
    fn value(&self, random: &mut Random, path: &str, leaves: &mut Vec<Leaf>) -> String {
        let value = match *self {
            Type::Integer { bits, signed: true, .. } => json!(random.bits() as i64 >> (64 - bits)),
            Type::Integer { bits, .. } => json!(random.bits() >> (64 - bits)),
            Type::Float(_) => json!(random.below(2000) as f64 - 999.75),
            Type::Struct { ref name, ref fields } => {
                let values = fields
                    .iter()
                    .enumerate()
                    .map(|(i, field)| field.value(random, &format!("{path}.m{i}"), leaves));
                return format!("({name}){{{}}}", values.collect::<Vec<_>>().join(", "));
            }
        };
        leaves.push((path.into(), value.clone()));
        value.to_string()
    }
}

/// `TYPE PREFIX0`, `TYPE PREFIX1` and so on.
fn declarations(types: &[Type], prefix: &str) -> Vec<String> {
    types.iter().enumerate().map(|(number, kind)| format!("{} {prefix}{number}", kind.name())).collect()
}

struct Function {
    name: String,
    signature: String,
    definition: String,
    call: String,
    leaves: Vec<Leaf>,
}

impl Function {
    fn random(random: &mut Random, name: String, structs: &[Type]) -> Function {
        let result = Type::random(random, structs);
        let parameters: Vec<_> = (0..=random.below(14)).map(|_| Type::random(random, structs)).collect();
        let signature = format!("{} {name}({})", result.name(), declarations(&parameters, "p").join(", "));
        let mut leaves = Vec::new();
        let arguments: Vec<_> = parameters
            .iter()
            .enumerate()
            .map(|(i, kind)| kind.value(random, &format!("p{i}"), &mut leaves))
            .collect();
        // A compiler need not pass what the function never reads.
        let uses: String = leaves.iter().map(|(path, _)| format!("sink = {path}; ")).collect();
        let definition = format!(
            "HOOKED {signature} {{ {uses}sink = 0; return {}; }}\n",
            result.value(random, "retval", &mut leaves)
        );
        Function {
            call: format!("    {name}({});\n", arguments.join(", ")),
            name,
            signature,
            definition,
            leaves,
        }
    }

    fn rule(&self, with_signature: bool) -> String {
        let signature =
            if with_signature { format!("signature = '{}'\n", self.signature) } else { String::new() };
        let captures = self
            .leaves
            .iter()
            .enumerate()
            .map(|(number, (path, _))| format!("capture.c{number} = '{path}'\n"));
        format!("[[task]]\nfunction = '{}'\n{signature}{}", self.name, captures.collect::<String>())
    }
}

/// Returns the structs and their C definitions. The first is empty, and later ones may hold the first few.
fn random_structs(random: &mut Random) -> (Vec<Type>, String) {
    let (mut structs, mut definitions) = (Vec::new(), String::new());
    for number in 0..STRUCTS {
        let length = if number == 0 { 0 } else { 1 + random.below(if number < 4 { 2 } else { 4 }) };
        let nested = if number < 4 { &[] } else { &structs[1..4] };
        let fields: Vec<_> = (0..length).map(|_| Type::random(random, nested)).collect();
        let members: String = declarations(&fields, "m").iter().map(|member| format!("{member}; ")).collect();
        definitions += &format!("struct s{number} {{ {members}}};\n");
        structs.push(Type::Struct { name: format!("struct s{number}"), fields });
    }
    (structs, definitions)
}

/// Without `-g` in the toolchain, the rules carry the declarations.
fn assert_captured_as_passed(toolchain: &str) {
    let seed = toolchain.bytes().map(u64::from).sum();
    let mut random = Random(seed);
    let (structs, types) = random_structs(&mut random);
    let functions: Vec<_> = (0..FUNCTIONS)
        .map(|number| Function::random(&mut random, format!("generated{number}"), &structs))
        .collect();
    let gather = |part: &dyn Fn(&Function) -> String| functions.iter().map(part).collect::<String>();

    let source = format!(
        "#include \"testing.h\"\nvolatile double sink;\n{types}{}int main(void) {{\n{}}}\n",
        gather(&|function| function.definition.clone()),
        gather(&|function| function.call.clone())
    );
    let path = work_folder("generated").join(format!("signatures{seed}.c"));
    std::fs::write(&path, source).expect("write the generated program");
    let program = Program::new(&text(&path)).by(toolchain).build();
    let declared = !toolchain.contains("-g");
    let top = if declared { format!("types = '''\n{types}'''\n") } else { String::new() };
    let slices =
        Scratch::new().record(&(top + &gather(&|function| function.rule(declared))), &[&program]).slices();
    for function in &functions {
        for (number, (path, passed)) in function.leaves.iter().enumerate() {
            let captured = slices.only(&function.name).arg(&format!("c{number}"));
            assert_eq!(&captured, passed, "{path} of {}\n{types}", function.signature);
        }
    }
}

cases!(captures_equal_what_was_passed, assert_captured_as_passed, {
    gcc: "gcc -g -O2",
    gcc_unoptimised: "gcc -g -O0",
    gcc_declared: "gcc -O2",
    clang: "clang -g -O2",
    clang_unoptimised: "clang -g -O0",
    clang_declared: "clang -O2",
});
