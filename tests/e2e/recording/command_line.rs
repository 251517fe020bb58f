//! Arguments, the standard streams, exit statuses, warnings, `--quiet` and `--strict`.

use std::fs::File;

use itt_tests::{Running, Scratch, build};
use rustix::process::Signal;

use super::batches;

#[test]
fn everything_after_the_program_belongs_to_it() {
    let arguments = ["--task", "exit", "printf", "[%s]", "--quiet", "-o", "", "two words", "--", "report"];
    Scratch::new().tool(&arguments).assert_success().assert_prints("[--quiet][-o][][two words][--][report]");
}

#[test]
fn a_subcommand_counts_only_as_the_first_word() {
    let scratch = Scratch::new();
    scratch.copy(&batches(), "report");
    let path = format!("PATH={}", scratch.path(""));
    let run = scratch.run(&[&path, &itt_tests::paths::itt_inject(), "--task", "handle_batch", "report"]);
    run.assert_success().assert_prints("done\n");
}

#[test]
fn the_program_keeps_its_standard_streams() {
    let scratch = Scratch::new();
    let input = File::open(scratch.write("input", "from stdin\n")).expect("open the input");
    let mut command =
        scratch.tracing_command(&[], &["-q", "--task", "write"], &["sh", "-c", "cat; echo to stderr >&2"]);
    let run = Running::start(command.stdin(input)).finish();
    run.assert_success().assert_prints("from stdin\n");
    assert_eq!(run.stderr, "to stderr\n");
}

#[test]
fn the_exit_status_is_the_programs() {
    let recording = Scratch::new().trace(&["--task", "handle_batch"], &[&batches(), "4", "42"]);
    recording.run.assert_exit(42);
}

#[test]
fn a_fatal_signal_is_the_tools_too() {
    Scratch::new()
        .trace(&["--task", "kill"], &["sh", "-c", "kill -USR2 $$"])
        .run
        .assert_killed_by(Signal::USR2);
}

#[test]
fn the_summary_names_the_functions_and_the_trace() {
    let recording = Scratch::new().trace_unchanged(&["--task", "handle_item"], &[&batches()]);
    recording.run.assert_says(&["handle_item", "12", "out.pftrace"]);
}

#[test]
fn quiet_prints_nothing_when_all_is_well() {
    let options = ["--quiet", "--strict", "--task", "handle_item"];
    Scratch::new().trace_unchanged(&options, &[&batches()]).run.assert_silent();
}

#[test]
fn a_rule_that_matches_nothing_warns_with_near_names() {
    let recording = Scratch::new().trace_unchanged(&["--quiet", "--task", "handle_itme"], &[&batches()]);
    recording.run.assert_says(&["handle_itme", "handle_item"]);
}

#[test]
fn a_module_that_never_loads_warns() {
    let rules = "[[task]]\nfunction = 'handle_item'\nmodule = 'libabsent'";
    Scratch::new().trace_rules(rules, &[&batches()]).run.assert_success().assert_says(&["libabsent"]);
}

#[test]
fn a_function_that_is_never_called_warns_without_failing_strict() {
    let options = ["--quiet", "--strict", "--task", "handle_nothing"];
    Scratch::new().trace_unchanged(&options, &[&batches()]).run.assert_says(&["handle_nothing", "never"]);
}

#[test]
fn an_optional_rule_may_be_absent() {
    let scratch = Scratch::new();
    scratch.write(
        "rules.toml",
        "[[task]]\nfunction = 'absent'\noptional = true\n[[task]]\nfunction = 'count_down'",
    );
    scratch.trace_unchanged(&["-q", "--strict", "-r", "rules.toml"], &[&batches()]).run.assert_silent();
}

#[test]
fn strict_fails_a_successful_run_with_an_unmatched_rule() {
    let scratch = Scratch::new();
    let options = ["--strict", "--task", "absent", "--task", "handle_batch"];
    let recording = scratch.trace(&options, &[&batches()]);
    recording.run.assert_exit(125).assert_prints("done\n").assert_says(&["absent"]);
    recording.assert_counts(&[("handle_batch", 3)]);
    scratch.trace(&options, &[&batches(), "4", "42"]).run.assert_exit(42);
}

#[test]
fn a_hook_that_cannot_be_safe_is_refused_by_name() {
    let (scratch, program) = (Scratch::new(), build("code/unpatchable.c"));
    let recording =
        scratch.trace_unchanged(&["-q", "--task", "one_byte", "--task", "next_door"], &[&program]);
    recording.run.assert_says(&["one_byte"]);
    assert!(recording.report().refused("one_byte"));
    recording.assert_counts(&[("one_byte", 0), ("next_door", 1)]);
    scratch.trace(&["--strict", "--task", "one_byte"], &[&program]).run.assert_exit(125);
}

#[test]
fn help_and_version() {
    let scratch = Scratch::new();
    scratch.tool(&["--help"]).assert_success().assert_lists(&["--rules", "--no-children", "report"]);
    scratch.tool(&["--version"]).assert_success().assert_lists(&["itt-inject", env!("CARGO_PKG_VERSION")]);
}
