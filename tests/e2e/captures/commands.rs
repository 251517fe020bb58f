//! `check` and `symbols`, which never run the program.

use itt_tests::{Outcome, Scratch, build};

use super::with_debug_info;

fn check(rules: &str, program: &str) -> Outcome {
    let scratch = Scratch::new();
    scratch.write("rules.toml", rules);
    let run = scratch.tool(&["check", "--rules", "rules.toml", program]);
    assert_eq!(scratch.list(""), ["rules.toml"]);
    run
}

#[track_caller]
fn assert_problem(run: &Outcome, word: &str) {
    assert!((run.assert_exit(1).text() + &run.stderr).contains(word), "no {word:?} in {run}");
}

#[test]
fn check_shows_matches_and_types() {
    let rules =
        "[[task]]\nfunction = 'take_w*'\ncapture.mass = 'widget->weight'\n[[task]]\nfunction = 'printf'";
    let run = check(rules, &with_debug_info("captures/values.c"));
    run.assert_success().assert_lists(&["take_widget", "mass", "float", "libc.so.6"]);
    assert!(!run.text().contains("-2 2.5"), "the program ran: {run}");
}

#[test]
fn check_fails_on_each_kind_of_problem() {
    let values = with_debug_info("captures/values.c");
    assert_problem(&check("[[task]]\nfunction = 'take_wigdet'", &values), "take_widget");
    assert_problem(&check("[[task]]\nfunction = 'divide'\ncapture.a = 'divsor'", &values), "divisor");
    assert_problem(&check("[[task]]\nfuntcion = 'divide'", &values), "function");
    assert_problem(&check("[[task]]\nfunction = 'one_byte'", &build("code/unpatchable.c")), "one_byte");
}

#[test]
fn symbols_lists_the_program_and_its_libraries() {
    let run = Scratch::new().tool(&["symbols", &with_debug_info("captures/values.c")]);
    run.assert_success().assert_lists(&["take_widget", "int dividend", "qsort"]);
}

#[test]
fn symbols_takes_a_pattern() {
    let run = Scratch::new().tool(&["symbols", &build("basics/cxx_names.cpp"), "shop::Queue::*"]);
    run.assert_success().assert_lists(&["shop::Queue::push(int", "shop::Queue::peek"]);
    assert!(!run.text().contains("yard::peek"), "{run}");
}

#[test]
fn symbols_tolerates_a_closed_pipe() {
    let script = format!("{} symbols /usr/bin/sqlite3 | head -1", itt_tests::paths::itt_inject());
    let run = Scratch::new().run(&["sh", "-c", &script]);
    assert!(!run.stdout.is_empty() && !run.stderr.contains("pipe"), "{run}");
}
