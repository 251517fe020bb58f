//! A bad pointer gives `<unreadable>`, and the program never notices.

use itt_tests::{Scratch, Trace};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::with_debug_info;

const UNREADABLE: &str = "<unreadable>";
const RULES: &str = "[[task]]
                     function = 'inspect'
                     capture.number = '*number'
                     capture.text = 'text'
                     capture.later = { value = '*number', at = 'exit' }";

fn program() -> String {
    with_debug_info("captures/bad_pointers.c")
}

/// The program passes five bad pointers and a good one, twice.
#[track_caller]
fn assert_only_good_pointers_read(trace: &Trace) {
    let slices = trace.slices();
    let twice = |values: [Value; 6]| Value::from([values.clone(), values].concat());
    let bad = || json!(UNREADABLE);
    for key in ["number", "later"] {
        assert_eq!(slices.args("inspect", key), twice([bad(), bad(), bad(), bad(), bad(), json!(42)]));
    }
    assert_eq!(
        slices.args("inspect", "text"),
        twice([json!("<null>"), bad(), bad(), bad(), bad(), json!("edge")])
    );
}

cases!(
    are_unreadable,
    |setting| assert_only_good_pointers_read(&Scratch::new().record(RULES, &[&program(), setting])),
    { by_default: "default", with_signals_blocked: "blocked", beside_the_programs_own_handler: "handler" }
);

#[test]
fn a_real_crash_still_kills_the_program() {
    let recording = Scratch::new().trace_rules(RULES, &[&program(), "crash"]);
    recording.run.assert_killed_by(Signal::SEGV);
    assert_only_good_pointers_read(&recording);
}

#[test]
fn signals_may_be_blocked_before_the_program_starts() {
    let argv = ["env", "--block-signal=SEGV,BUS", &program(), "default"];
    assert_only_good_pointers_read(&Scratch::new().record(RULES, &argv));
}

#[test]
fn an_unreadable_condition_is_false() {
    let rules = "[[task]]\nfunction = 'inspect'\nwhen = '*number != 1'";
    Scratch::new().record(rules, &[&program(), "blocked"]).assert_counts(&[("inspect", 2)]);
}
