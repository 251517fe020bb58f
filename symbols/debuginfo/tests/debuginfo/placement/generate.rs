//! Writes a program of random signatures, whose every value has known bytes.

use std::fmt::Write;

use crate::support::Random;

/// Each with the number of its bytes that hold the value. The common ones come first.
const SCALARS: [(&str, usize); 14] = [
    ("float", 4),
    ("double", 8),
    ("int", 4),
    ("char", 1),
    ("unsigned short", 2),
    ("long", 8),
    ("void *", 8),
    ("float", 4),
    ("double", 8),
    ("long double", 10),
    ("__int128", 16),
    ("Floats", 16),
    ("float _Complex", 8),
    ("double _Complex", 16),
];

/// A scalar inside a value, and what the program puts in it.
#[derive(Clone)]
pub struct Leaf {
    /// Such as `.m0.m1[2]`.
    pub path: String,
    pub bytes: Vec<u8>,
    pub width: Option<usize>,
}

#[derive(Clone)]
struct Shape {
    name: String,
    leaves: Vec<Leaf>,
}

pub struct Call {
    pub name: String,
    pub signature: String,
    pub parameters: Vec<Vec<Leaf>>,
    pub result: Vec<Leaf>,
}

pub struct Generated {
    pub types: String,
    pub source: String,
    pub calls: Vec<Call>,
}

struct Generator {
    random: Random,
    records: Vec<Shape>,
    types: String,
}

pub fn generate(seed: u64, is_cxx: bool, count: usize) -> Generated {
    let types = "typedef float Floats __attribute__((vector_size(16)));\n".to_owned();
    let mut generator = Generator { random: Random(seed), records: Vec::new(), types };
    generator.types += if is_cxx { "class Empty {};\n" } else { "typedef struct {} Empty;\n" };
    generator.records.push(Shape { name: "Empty".to_owned(), leaves: Vec::new() });
    for index in 0..count {
        generator.record(format!("R{index}"), is_cxx);
    }
    let mut source = format!("#include \"spy.h\"\n{}", generator.types);
    let calls: Vec<_> = (0..count).map(|index| generator.call(format!("f{index}"), &mut source)).collect();
    let all: String = calls.iter().map(|call| format!("call_{}(); REPORT();\n", call.name)).collect();
    write!(source, "int main(void) {{ char room[8192]; USE(room);\n{all} }}\n").unwrap();
    Generated { types: generator.types, source, calls }
}

impl Generator {
    fn one_in(&mut self, n: usize) -> bool {
        self.random.below(n) == 0
    }

    fn shape(&mut self, record_odds: usize, most_leaves: usize) -> Shape {
        let record = self.records[self.random.below(self.records.len())].clone();
        if self.one_in(record_odds) && record.leaves.len() <= most_leaves {
            return record;
        }
        let choices = if self.one_in(3) { SCALARS.len() } else { 9 };
        let (name, size) = SCALARS[self.random.below(choices)];
        Shape {
            name: name.to_owned(),
            leaves: vec![Leaf { path: String::new(), bytes: vec![0; size], width: None }],
        }
    }

    fn record(&mut self, name: String, is_cxx: bool) {
        let is_union = self.one_in(8);
        let (mut body, mut leaves) = (String::new(), Vec::new());
        let has_destructor = is_cxx && !is_union && self.one_in(8);
        let is_packed = !has_destructor && self.one_in(8);
        for index in 0..=self.random.below(3) {
            let mut added = Vec::new();
            // Unions and packed structs hold only scalars, since C++ restricts the classes in them.
            let inner = self.shape(if is_union || is_packed { usize::MAX } else { 5 }, 3);
            let under = |prefix: String| {
                inner
                    .leaves
                    .iter()
                    .map(move |leaf| Leaf { path: format!("{prefix}{}", leaf.path), ..leaf.clone() })
            };
            if self.one_in(6) {
                let width = 1 + self.random.below(31);
                write!(body, "unsigned m{index} : {width}; ").unwrap();
                added.push(Leaf { path: format!(".m{index}"), bytes: vec![0; 4], width: Some(width) });
            } else if self.one_in(6) {
                write!(body, "{} m{index}[2]; ", inner.name).unwrap();
                added.extend((0..2).flat_map(|element| under(format!(".m{index}[{element}]"))));
            } else {
                write!(body, "{} m{index}; ", inner.name).unwrap();
                added.extend(under(format!(".m{index}")));
            }
            if !is_union || index == 0 {
                leaves.extend(added);
            }
        }
        if has_destructor {
            write!(body, "~{name}() {{}} ").unwrap();
        }
        let keyword = if is_union { "union" } else { "struct" };
        let attribute = match is_packed {
            true => "__attribute__((packed))",
            false if self.one_in(12) => "__attribute__((aligned(16)))",
            false => "",
        };
        writeln!(self.types, "typedef {keyword} {attribute} {name} {{ {body}}} {name};").unwrap();
        self.records.push(Shape { name, leaves });
    }

    /// Declares a variable of a random type, and fills it with random bytes.
    fn variable(&mut self, name: &str, code: &mut String) -> Shape {
        let mut shape = self.shape(2, 12);
        writeln!(code, "{} {name}; memset((void *)&{name}, 0, sizeof {name});", shape.name).unwrap();
        for Leaf { path, bytes, width } in &mut shape.leaves {
            bytes.fill_with(|| self.random.below(256) as u8);
            if let Some(width) = width {
                let value = self.random.below(1 << *width) as u32;
                *bytes = value.to_le_bytes().to_vec();
                writeln!(code, "{name}{path} = {value};").unwrap();
            } else {
                // The x87 unit changes a number whose integer bit is clear.
                bytes.iter_mut().skip(7).take(1).for_each(|byte| *byte |= 0x80);
                let literal: String = bytes.iter().map(|byte| format!("\\x{byte:02x}")).collect();
                writeln!(code, "memcpy((void *)&{name}{path}, \"{literal}\", {});", bytes.len()).unwrap();
            }
        }
        shape
    }

    fn call(&mut self, name: String, source: &mut String) -> Call {
        let (mut caller, mut callee) = (String::new(), String::new());
        let names: Vec<_> = (0..=self.random.below(12)).map(|index| format!("p{index}")).collect();
        let shapes: Vec<_> = names.iter().map(|name| self.variable(name, &mut caller)).collect();
        let result = self.variable("result", &mut callee);
        let list: Vec<_> =
            shapes.iter().zip(&names).map(|(shape, name)| format!("{} {name}", shape.name)).collect();
        let rest = if self.one_in(8) { ", ..." } else { "" };
        let signature = format!("{} {name}({}{rest})", result.name, list.join(", "));
        let uses: String = names.iter().map(|name| format!("USE({name}); ")).collect();
        let arguments = names.join(", ");
        writeln!(source, "{signature} {{ {uses}\n{callee} return result; }}").unwrap();
        writeln!(
            source,
            "__attribute__((noinline)) void call_{name}(void) {{\n{caller} SPY({name})({arguments}); }}"
        )
        .unwrap();
        Call {
            name,
            signature,
            parameters: shapes.into_iter().map(|shape| shape.leaves).collect(),
            result: result.leaves,
        }
    }
}
