//! Rules that read memory, for which the payload takes over SIGSEGV and SIGBUS for a while.

use itt_tests::Program;
use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};

use super::target::kill;
use super::{Target, rounds};

const RULES: &str = "[[task]]
                     function = 'inspect'
                     capture.number = '*(long *)arg0'
                     capture.later = { value = '*(long *)arg0', at = 'exit' }";

fn read_bad_pointers(toolchain: &str) {
    let mut target = Target::start(&[&Program::new("attach/rounds.c").by(toolchain).build()]);
    let before = target.state();
    for _ in 0..2 {
        let tool = target.attach_rules(RULES);
        target.advance();
        let slices = target.detach(tool).slices();
        for key in ["number", "later"] {
            assert_eq!(slices.args("inspect", key), json!(["<unreadable>", 42, "<unreadable>", 42]));
        }
        target.state().assert_same_as(&before);
    }
    target.finish();
}

cases!(bad_pointers_are_unreadable, read_bad_pointers, {
    dynamic: "gcc",
    statically_linked: "gcc -static",
    musl: "musl-gcc",
});

#[test]
fn the_next_attach_gives_back_the_signals_that_a_killed_injector_took() {
    let mut target = Target::start(&[&rounds()]);
    let (before, tool) = (target.state(), target.attach_rules(RULES));
    target.advance();
    assert_ne!(target.state().signals, before.signals);
    kill(tool);
    target.advance();
    target.detach(target.attach(&["--task", "main"]));
    target.state().assert_same_as(&before);
    target.finish();
}

#[test]
fn a_fatal_signal_is_still_fatal() {
    let mut target = Target::start(&[&rounds()]);
    let tool = target.attach_rules(RULES);
    target.advance();
    kill_process(target.pid, Signal::SEGV).expect("signal the program");
    assert_eq!(target.await_trace(tool).report().calls("inspect"), 4);
    target.running.finish().assert_killed_by(Signal::SEGV);
}

#[test]
fn every_kind_of_rule_works_and_starts_afresh_at_each_attach() {
    let rules = "[[frame]]\nboundary = 'pthread_create'
                 [[task]]\nfunction = 'ends_in_ret'\nevery = 7
                 [[task]]\nfunction = 'tail_target'\nwithin = 'ends_in_pointer_jump'\nwhen = 'arg0 < 1012'
                 [[marker]]\nfunction = 'inspect'
                 [[counter]]\nname = 'Level'\nfunction = 'inspect'\nadd = '1'
                 [[histogram]]\nname = 'Parity'\nfunction = 'ends_in_jump'\nx = 'arg0 % 2'";
    let mut target = Target::start(&[&rounds()]);
    let mut record = || {
        let tool = target.attach_rules(rules);
        (0..2).for_each(|_| target.advance());
        let recording = target.detach(tool);
        let report = recording.report();
        assert_eq!((report.frames[0].count, report.calls("tail_target")), (1, 40));
        assert_eq!(report.histogram("Parity").y, json!([100, 100]));
        let [markers, level] = recording.query([
            "select count(*) n from slice where name = 'inspect'",
            "select max(value) n from counter join track on track_id = track.id where name = 'Level'",
        ]);
        assert_eq!([&markers[0]["n"], &level[0]["n"]].map(Value::as_f64), [Some(8.0); 2]);
        report.calls("ends_in_ret")
    };
    let sampled = [record(), record()];
    assert!(sampled[0] == sampled[1] && (28..=31).contains(&sampled[0]), "{sampled:?}");
    target.finish();
}
