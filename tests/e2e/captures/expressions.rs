//! Generates expressions, and compares what the probe makes of each with what a C compiler does.

use itt_tests::paths::{text, work_folder};
use itt_tests::{Program, Random, Scratch};

const EXPRESSIONS: usize = 60;
const SIGNATURE: &str =
    "void probe(int a, unsigned long b, signed char c, double d, float e, const short *p, unsigned f)";
const CALLS: [&str; 3] = [
    "-7, 0xfedcba9876543210, -128, 2.5, -0.75f, shorts, 4000000000",
    "2147483647, 3, 127, -1e6, 1e3f, shorts + 1, 0",
    "0, 0x8000000000000000, -1, 0.1, 0.1f, shorts + 2, 31",
];

/// Leaves out what C does not define: a divisor of 0 or -1, a long shift, a double too large for its integer.
fn integer(random: &mut Random, depth: usize) -> String {
    let mut pick = |choices: &[&'static str]| choices[random.below(choices.len())];
    let leaf = pick(&["a", "b", "c", "f", "p[1]", "*p", "5", "-3", "0xffffffffu", "1L", "(int)d"]);
    let operator = pick(&["+", "-", "*", "&", "|", "^", "<", "<=", ">", ">=", "==", "!=", "&&", "||"]);
    let prefix = pick(&["-", "~", "!", "(short)", "(unsigned char)", "(long)", "(unsigned)"]);
    let (division, shift, comparison) =
        (pick(&["/", "%"]), pick(&["<<", ">>"]), pick(&["<", ">=", "==", "!="]));
    let Some(depth) = depth.checked_sub(1) else { return leaf.into() };
    let [left, right] = [(); 2].map(|()| integer(random, depth));
    match random.below(8) {
        0 => format!("({prefix}({left}))"),
        1 => format!("({left} {division} (({right} & 255) + 1))"),
        2 => format!("({left} {shift} ({right} & 15))"),
        3 => format!("({leaf} ? {left} : {right})"),
        4 => format!("({} {comparison} {})", real(random, depth), real(random, depth)),
        _ => format!("({left} {operator} {right})"),
    }
}

fn real(random: &mut Random, depth: usize) -> String {
    match (depth, random.below(4)) {
        (0, choice) => ["d", "e", "0.5", "(double)b"][choice].into(),
        (_, 0) => format!("((double){})", integer(random, depth - 1)),
        (_, choice) => format!(
            "({} {} {})",
            real(random, depth - 1),
            ["+", "-", "*"][choice - 1],
            real(random, depth - 1)
        ),
    }
}

fn assert_agree(seed: &str) {
    let mut random = Random(seed.bytes().map(u64::from).sum());
    let mut expressions: Vec<_> =
        (0..EXPRESSIONS).map(|_| format!("(long){}", integer(&mut random, 3))).collect();
    expressions.extend(
        ["(long)(unsigned long)((double)b * 0.75)", "(long)(d / e * 1000)", "(long)b / (a | -1)"]
            .map(String::from),
    );
    let prints: String =
        expressions.iter().map(|expression| format!("    printf(\"%ld\\n\", {expression});\n")).collect();
    let calls: String = CALLS.iter().map(|arguments| format!("    probe({arguments});\n")).collect();
    let path = work_folder("generated").join(format!("expressions_{seed}.c"));
    let source = format!(
        "#include \"testing.h\"\nstatic const short shorts[] = {{-2, 300, -32768, 7}};\n\
         HOOKED {SIGNATURE} {{\n{prints}}}\nint main(void) {{\n{calls}}}\n"
    );
    std::fs::write(&path, source.replace("(long)b / (a | -1)", "(long)-b"))
        .expect("write the generated program");
    let program = Program::new(&text(&path)).by("gcc -O0 -fwrapv -w").build();

    let at = if seed == "exit" { "at = 'exit'\n" } else { "" };
    let captures: String = expressions
        .iter()
        .enumerate()
        .map(|(number, value)| format!("capture.c{number} = '{value}'\n"))
        .collect();
    let recording = Scratch::new().trace_rules(
        &format!("[[task]]\nfunction = 'probe'\nsignature = '{SIGNATURE}'\n{at}{captures}"),
        &[&program],
    );
    let (printed, slices) = (recording.run.assert_success().text(), recording.slices());
    let mut expected = printed.lines();
    assert_eq!(slices.count("probe"), CALLS.len());
    for (call, arguments) in slices.named("probe").iter().zip(CALLS) {
        for (number, expression) in expressions.iter().enumerate() {
            assert_eq!(
                Some(call.arg(&format!("c{number}")).to_string().as_str()),
                expected.next(),
                "{expression} with {arguments}"
            );
        }
    }
}

cases!(probes_compute_as_c_does, assert_agree, { at_entry: "entry", again: "another", at_exit: "exit" });
