//! Captures of every kind, typed by debug information.

use itt_tests::{Program, Scratch, Slices};
use serde_json::{Value, json};

use super::{assert_args, with_debug_info};

/// Records a task for `function` with these captures.
fn capture(program: &str, function: &str, captures: &str) -> Slices {
    let rules = format!("[[task]]\nfunction = '{function}'\nname = 'call'\n[task.capture]\n{captures}");
    Scratch::new().record(&rules, &[program]).slices()
}

/// Each expectation is a capture, in TOML, and its value in the function's first call.
#[track_caller]
fn assert_captures(program: &str, function: &str, expectations: &[(&str, Value)]) {
    let captures: String = expectations
        .iter()
        .enumerate()
        .map(|(number, (capture, _))| format!("c{number} = {capture}\n"))
        .collect();
    let slices = capture(program, function, &captures);
    for (number, (capture, expected)) in expectations.iter().enumerate() {
        assert_eq!(&slices.named("call")[0].arg(&format!("c{number}")), expected, "{capture}");
    }
}

fn values() -> String {
    with_debug_info("captures/values.c")
}

cases!(
    every_number_type,
    |toolchain| assert_captures(
        &Program::new("captures/values.c").by(toolchain).build(),
        "take_numbers",
        &[
            ("'u64'", json!(1u64 << 62)),
            ("'s64'", json!(-5_000_000_000i64)),
            ("'u32'", json!(4_000_000_000u32)),
            ("'s32'", json!(-70_000)),
            ("'u16'", json!(65_535)),
            ("'s16'", json!(-300)),
            ("'u8'", json!(200)),
            ("'s8'", json!(-100)),
            ("'f32'", json!(1.5)),
            ("'f64'", json!(-2.25)),
            ("'flag'", json!(1)),
            ("'address'", json!(0x1234)),
        ],
    ),
    { gcc: "gcc -g", gcc_unoptimised: "gcc -g -O0", clang: "clang -g", clang_unoptimised: "clang -g -O0" }
);

#[test]
fn registers_need_no_debug_information() {
    assert_captures(
        &Program::new("captures/values.c").flags("-rdynamic -s").build(),
        "take_numbers",
        &[
            ("'arg0'", json!(1u64 << 62)),
            ("'(int)arg3'", json!(-70_000)),
            ("{ value = 'arg5', type = 's16' }", json!(-300)),
            ("{ value = 'arg6', type = 'u8' }", json!(200)),
            ("'farg1'", json!(-2.25)),
        ],
    );
}

cases!(
    fields_arrays_and_enums,
    |toolchain| assert_captures(
        &Program::new("captures/values.c").by(toolchain).build(),
        "take_widget",
        &[
            ("'widget->corner.y'", json!(-2)),
            ("'widget->next->corner.x'", json!(7)),
            ("['widget->corner.x', 'widget->corner.y']", json!([1, -2])),
            ("'widget->visible'", json!(1)),
            ("'widget->layer'", json!(21)),
            ("'widget->tilt'", json!(-3)),
            ("'widget->mode'", json!("BUSY")),
            ("'widget->next->mode'", json!("BROKEN")),
            ("'widget->sizes[2]'", json!(30)),
            ("'widget->sizes'", json!([10, 20, 30])),
            ("'widget->label'", json!("first")),
            ("'widget->weight'", json!(0.75)),
            ("{ value = 'samples', count = 'count' }", json!([0.5, 1.5, 2.5])),
            ("{ value = 'count', names = { 3 = 'three' } }", json!("three")),
            ("{ value = 'count', names = { 1 = 'one' }, otherwise = 'many' }", json!("many")),
            ("'generation'", json!(17)),
            ("'origin.x'", json!(-3)),
        ],
    ),
    { gcc: "gcc -g", gcc_dwarf_4: "gcc -gdwarf-4 -fno-pie -no-pie", clang: "clang -g" }
);

#[test]
fn expressions_follow_c() {
    assert_captures(
        &values(),
        "take_widget",
        &[
            ("'1 + count * 4 - 14 / count % 3'", json!(12)),
            ("'(count << 4 | 1) ^ 0xff & ~0xf'", json!((3 << 4 | 1) ^ 0xf0)),
            ("'widget->corner.y >> 1'", json!(-1)),
            ("'(unsigned char)widget->corner.y'", json!(254)),
            ("'*(samples + 1) * count'", json!(4.5)),
            ("'(int)samples[count]'", json!(3)),
            ("'(&widget->corner)->x'", json!(1)),
            ("'(*widget).sizes[count - 2]'", json!(20)),
            ("'count > 2 && !widget->next->next'", json!(1)),
            ("'widget->next->next && widget->next->next->visible'", json!(0)),
            ("'widget->mode == BUSY || count < 0'", json!(1)),
            ("'widget->label == \"first\"'", json!(1)),
            ("'widget->label == \"firs\"'", json!(0)),
        ],
    );
}

#[test]
fn dividing_by_zero_does_not_harm_the_program() {
    let slices = capture(&values(), "take_widget", "bad = '1 / (count - 3)'\ngood = 'count'");
    assert_args(slices.only("call"), json!({ "good": 3 }));
    assert!(!slices.only("call").arg("bad").is_number());
}

#[test]
fn results_and_out_parameters() {
    assert_captures(
        &values(),
        "divide",
        &[
            ("'retval'", json!(-9)),
            ("'*remainder'", json!(-1)),
            ("{ value = '*remainder', at = 'exit' }", json!(-2)),
            ("{ value = 'generation', at = 'exit' }", json!(18)),
            ("'retval * divisor + *remainder == dividend'", json!(1)),
        ],
    );
    assert_captures(&values(), "halve", &[("'retval'", json!(2.5)), ("'fretval'", json!(2.5))]);
}

#[test]
fn duration_and_tid() {
    let slices = capture(&values(), "divide", "took = 'duration'\nthread = 'tid'");
    let call = slices.only("call");
    assert_eq!(call.arg("thread"), json!(call.tid));
    assert!(
        call.arg("took").as_u64().is_some_and(|took| took.abs_diff(call.dur) <= call.dur / 100),
        "{call:?}"
    );
}

#[test]
fn strings_wide_strings_and_bytes() {
    let captures = "text = 'text'
                    wide = 'wide'
                    start = { value = 'text', count = '2', type = 'string' }
                    data = { value = 'data', count = 'length', type = 'bytes' }";
    let slices = capture(&values(), "take_text", captures);
    let calls = slices.named("call");
    assert_args(calls[0], json!({ "text": "grüße", "wide": "wide ✓", "start": "gr" }));
    assert_eq!(calls[0].arg("data").as_str().map(|hex| hex.replace(' ', "")).as_deref(), Some("dead00ef"));
    assert_args(calls[1], json!({ "text": "<null>", "wide": "<null>" }));
    let not_utf8 = calls[2].arg("text");
    assert!(
        not_utf8.as_str().is_some_and(|text| text.starts_with("bad ") && text.ends_with(" bytes")),
        "{not_utf8}"
    );
}

#[test]
fn a_long_string_is_cut_and_marked() {
    let captures =
        "usual = 'text'\nshort = { value = 'text', max = 10 }\nwhole = { value = 'text', max = 4000 }";
    let slices = capture(&values(), "take_text", captures);
    let call = slices.named("call")[3];
    assert_args(call, json!({ "whole": "a".repeat(2999) }));
    for (key, length) in [("usual", 1024), ("short", 10)] {
        let value = call.arg(key);
        let mark = value.as_str().and_then(|text| text.strip_prefix(&"a".repeat(length)));
        assert!(mark.is_some_and(|mark| !mark.is_empty() && !mark.starts_with('a')), "{key}: {value}");
    }
}

cases!(
    cxx_objects,
    |toolchain| {
        let program = Program::new("captures/objects.cpp").by(toolchain).build();
        assert_captures(
            &program,
            "Account::rename",
            &[
                ("'name'", json!("short")),
                ("'reason'", json!("moved")),
                ("'note'", json!("by value")),
                ("'this->owner'", json!("a name too long to be stored inline")),
                ("'this->id'", json!(41)),
            ],
        );
        assert_captures(
            &program,
            "Account::audit",
            &[
                ("'this->id'", json!(41)),
                ("'mixed.ratio'", json!(2.5)),
                ("'mixed.count'", json!(4)),
                ("'large.middle'", json!(200)),
                ("'year'", json!(2024)),
                ("'retval.last'", json!(2324)),
            ],
        );
    },
    { gcc: "gcc -g", gcc_unoptimised: "gcc -g -O0", clang: "clang -g -fstandalone-debug" }
);

cases!(
    rust_values,
    |flags| assert_captures(
        &Program::new("captures/rust_values.rs").flags(flags).build(),
        "place_order",
        &[
            ("'item'", json!("teapot")),
            ("'order->quantity'", json!(12)),
            ("'order->shelf'", json!(7)),
            ("'discount'", json!(-5)),
        ],
    ),
    { optimised: "-g", unoptimised: "-g -C opt-level=0" }
);

#[test]
fn a_clone_gives_the_true_value_or_none() {
    let program = with_debug_info("captures/cloned.c");
    Scratch::new().run(&["nm", &program]).assert_lists(&["scale.constprop"]);
    assert_eq!(capture(&program, "scale", "value = 'value'").args("call", "value"), json!([11, 21]));

    let recording =
        Scratch::new().trace_rules("[[task]]\nfunction = 'scale'\ncapture.factor = 'factor'", &[&program]);
    if recording.run.status.success() {
        let slices = recording.slices();
        assert!(
            slices.iter().all(|call| call.arg("factor") == 7 || !call.arg("factor").is_number()),
            "{slices:?}"
        );
    } else {
        recording.run.assert_refused(125, &["factor"]);
    }
}
