//! `suggest` drafts rules that work as they are.

use itt_tests::compile::make;
use itt_tests::paths::{in_tests, itt_inject};
use itt_tests::report::Report;
use itt_tests::{Scratch, build};

use super::METHODS;

/// Drafts rules and records with them. Returns the rules without their comments, and the report.
#[track_caller]
fn draft_and_record(scratch: &Scratch, method: &[&str], argv: &[&str]) -> (String, Report) {
    scratch.run(&[method, &[&itt_inject(), "suggest", "-o", "draft.toml"], argv].concat()).assert_success();
    let text = String::from_utf8(scratch.read("draft.toml")).expect("text");
    let rules: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).collect();
    (rules.join("\n"), scratch.record(&text, argv).report())
}

#[test]
fn mandelbrot_gets_its_frame_and_its_hot_function() {
    let program = format!("{}/mandelbrot", make(&in_tests("../samples"), "samples", "mandelbrot"));
    for method in METHODS {
        let (rules, report) = draft_and_record(&Scratch::new(), method, &[&program]);
        assert!(rules.contains("[[frame]]\nfunction = \"PaintLine\""), "{rules}");
        assert_eq!(report.calls("GenScanLine"), 720, "{rules}");
    }
}

#[test]
fn stripped_zstd_gets_offsets_that_time_each_block() {
    let scratch = Scratch::new();
    scratch.write("numbers", &scratch.run(&["seq", "2000000"]).stdout);
    for method in METHODS {
        let (rules, report) =
            draft_and_record(&scratch, method, &["zstd", "--single-thread", "-3", "-qf", "numbers"]);
        assert!(rules.contains("offset = 0x") && rules.contains("build_id"), "{rules}");
        let tasks = report.functions.iter().map(|function| function.calls);
        assert!(
            tasks.chain(report.frames.iter().map(|frames| frames.count)).any(|count| count == 114),
            "{rules}"
        );
    }
}

#[test]
fn a_tiny_function_is_left_out() {
    for method in METHODS {
        let (rules, report) = draft_and_record(&Scratch::new(), method, &[&build("sampling/steps.c")]);
        assert!(!rules.contains("tiny"), "{rules}");
        assert_eq!((report.frames[0].name.as_str(), report.frames[0].count), ("step", 40), "{rules}");
    }
}

#[test]
fn no_file_is_replaced_unless_it_was_named() {
    let scratch = Scratch::new();
    scratch.copy(&build("sampling/steps.c"), "app");
    scratch.write("app.toml", "mine");
    scratch.tool(&["suggest", "./app"]).assert_success().assert_says(&["app-2.toml"]);
    scratch.tool(&["suggest", "-o", "app", "./app"]).assert_refused(125, &["overwrite the program"]);
    scratch.tool(&["suggest", "-o", "app.toml", "true"]).assert_refused(1, &["no rules were written"]);
    scratch
        .tool(&["suggest", "-o", "missing/rules.toml", "echo", "ran"])
        .assert_refused(125, &["cannot write"]);
    scratch.tool(&["suggest", "./absent"]).assert_refused(127, &["absent"]);
    assert_eq!(scratch.list(""), ["app", "app-2.toml", "app.toml"]);
    assert_eq!(scratch.read("app.toml"), b"mine");
}
