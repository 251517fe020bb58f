//! `when`, `within`, `every`, `min_duration`, `slow`, `stack`, and pausing.
//!
//! The service looks up 1, 1, 2 and 1 from `serve_request`, then 4 to 19 from `main`. Key 7 takes 300 ms.

use itt_tests::Trace;
use serde_json::{Value, json};

use super::record_service;

fn record_look_ups(keys: &str) -> Trace {
    record_service(&format!("[[task]]\nfunction = 'look_up'\ncapture.key = 'key'\n{keys}"))
}

fn recorded_keys(keys: &str) -> Value {
    record_look_ups(keys).slices().args("look_up", "key")
}

#[test]
fn when_tests_arguments() {
    assert_eq!(recorded_keys("when = 'key == 2 || key > 17'"), json!([2, 18, 19]));
}

#[test]
fn when_can_wait_for_the_exit() {
    assert_eq!(recorded_keys("when = 'duration > 290000000'"), json!([7]));
}

#[test]
fn when_compares_strings() {
    let rules = "[[task]]\nfunction = 'open_session'\nwhen = 'user != \"bob\"'\ncapture.user = 'user'";
    assert_eq!(record_service(rules).slices().args("open_session", "user"), json!(["ada", "eve"]));
}

#[test]
fn within_needs_no_rule_for_the_outer_function() {
    let slices = record_look_ups("within = 'serve_request'").slices();
    assert_eq!(slices.args("look_up", "key"), json!([1, 1, 2, 1]));
    assert_eq!(slices.count("serve_request"), 0);
}

#[test]
fn within_ends_when_the_outer_call_is_unwound() {
    // Of the 30 chains, `chain_top` encloses the first 15, and most of either half are left by longjmp.
    let rules = "[[task]]\nfunction = 'chain_bottom'\nwithin = 'chain_top'";
    let program = itt_tests::build("unwinding/long_jumps.c");
    itt_tests::Scratch::new().record(rules, &[&program]).assert_counts(&[("chain_bottom", 15)]);
}

#[test]
fn every_keeps_evenly_spaced_calls() {
    let keys = recorded_keys("every = 5");
    assert!(keys == json!([1, 5, 10, 15]) || keys == json!([4, 9, 14, 19]), "{keys}");
}

#[test]
fn min_duration_thins_the_timeline_but_not_the_statistics() {
    let trace = record_look_ups("min_duration = '290ms'");
    assert_eq!(trace.slices().args("look_up", "key"), json!([7]));
    assert_eq!(trace.report().calls("look_up"), 20);
}

#[test]
fn slow_marks_outliers() {
    let slices = record_look_ups("slow = '290ms'").slices();
    let marked = slices.iter().filter(|call| format!("{:?}", call.args).contains("slow"));
    assert_eq!(Value::from_iter(marked.map(|call| call.arg("key"))), json!([7]));
}

#[test]
fn stack_names_the_callers() {
    let slices = record_look_ups("stack = true").slices();
    let callers = |call: usize| {
        let arguments = format!("{:?}", slices.named("look_up")[call].args);
        ["serve_request", "main"].map(|caller| arguments.contains(caller))
    };
    assert_eq!([callers(0), callers(4)], [[true, true], [false, true]]);
}

fn recorded_first_arguments(top: &str, at_begin: &str, at_end: &str) -> Value {
    let rules = format!(
        "{top}
         [[control]]
         function = 'begin_warm_up'
         action = '{at_begin}'
         [[control]]
         function = 'end_warm_up'
         action = '{at_end}'
         [[task]]
         function = ['set_depth', 'finish_job']
         name = 'call'
         capture.first = '(int)arg0'"
    );
    record_service(&rules).slices().args("call", "first")
}

#[test]
fn pause_and_resume() {
    assert_eq!(recorded_first_arguments("", "pause", "resume"), json!([3, -1, 0, 0, 0, 0]));
}

#[test]
fn a_recording_can_start_paused_and_a_pause_holds_for_every_thread() {
    assert_eq!(recorded_first_arguments("paused = true", "resume", "pause"), json!([9]));
}
