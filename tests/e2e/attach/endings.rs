//! The ways in which a recording ends, and what the next one finds.

use itt_tests::process::status_field;
use itt_tests::{Program, wait_until};
use rustix::process::Signal;
use serde_json::json;

use super::target::{assert_left_cleanly, kill};
use super::{SHAPES, Target, assert_one_round, record_a_round, rounds};

const OPEN_CALLS: [&str; 5] = ["--strict", "--task", "plain", "--task", "through_*"];

#[test]
fn an_interrupt_a_termination_or_a_hangup() {
    let mut target = Target::start(&[&rounds()]);
    let before = target.state();
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let tool = target.attach(&SHAPES);
        target.advance();
        tool.signal(signal);
        assert_one_round(&target.await_trace(tool).report());
        target.state().assert_same_as(&before);
        target.advance();
    }
    target.finish();
}

#[test]
fn the_duration() {
    let target = Target::start(&[&rounds()]);
    let before = target.state();
    let recording = target.await_trace(target.start_tool(&["--task", "main", "--duration", "10ms"]));
    assert!(!recording.report().cut_short);
    target.state().assert_same_as(&before);
    target.finish();
}

#[test]
fn the_end_of_the_program() {
    let target = Target::start(&[&rounds()]);
    let (scratch, pid, tool) = (target.scratch.clone(), target.pid, target.attach(&SHAPES));
    target.finish();
    let recording = scratch.finish_tracing(tool);
    assert_left_cleanly(&recording.run);
    let slices = recording.slices();
    let calls = slices.named("ends_in_pointer_jump");
    assert_eq!(calls.len(), 100);
    let process = (Some(pid.as_raw_pid() as u32), Some("rounds"));
    assert!(calls.iter().all(|call| (call.pid, call.process.as_deref()) == process), "{:?}", calls[0]);
}

#[test]
fn a_later_attach_has_other_rules_and_reuses_the_payload() {
    let mut target = Target::start(&[&rounds()]);
    record_a_round(&mut target);
    let first = target.state();
    let tool =
        target.attach_rules("[[frame]]\nfunction = 'tail_target'\n[[task]]\nfunction = 'pthread_create'");
    target.advance();
    let report = target.detach(tool).report();
    assert_eq!((report.frames[0].count, report.calls("pthread_create")), (200, 1));
    assert_eq!(report.calls("ends_in_ret"), 0);
    assert_eq!(target.state().mappings, first.mappings);
    target.finish();
}

#[test]
fn a_killed_injector_is_cleaned_up_after() {
    let mut target = Target::start(&[&rounds()]);
    let before = target.state();
    kill(target.attach(&["--task", "*"]));
    target.advance();
    let tool = target.attach(&SHAPES);
    target.advance();
    assert_one_round(&target.detach(tool).report());
    target.state().assert_same_as(&before);
    target.finish();
}

#[test]
fn a_stopped_process_stays_stopped() {
    let mut target = Target::start(&[&rounds()]);
    let (before, pid) = (target.state(), target.pid);
    let await_stop = || {
        wait_until("it is stopped", || status_field(pid, "State").is_some_and(|state| state.starts_with('T')))
    };
    target.running.signal(Signal::STOP);
    await_stop();
    let tool = target.attach(&SHAPES);
    await_stop();
    target.running.signal(Signal::CONT);
    target.advance();
    target.running.signal(Signal::STOP);
    await_stop();
    assert_one_round(&target.detach(tool).report());
    await_stop();
    target.state().assert_same_as(&before);
    target.running.signal(Signal::CONT);
    target.finish();
}

fn with_open_calls(toolchain: &str) -> Target {
    Target::start(&[&Program::new("attach/open_calls.cpp").by(toolchain).build()])
}

fn detach_with_open_calls(toolchain: &str) {
    let mut target = with_open_calls(toolchain);
    let tool = target.attach(&OPEN_CALLS);
    target.advance();
    let report = target.detach(tool).report();
    assert_eq!(["plain", "through_pointer", "through_library"].map(|name| report.calls(name)), [6; 3]);
    target.state().assert_is_detached();
    target.state().assert_code_is_from_files();
    target.finish();
}

cases!(open_calls_return_or_throw_after_a_detach, detach_with_open_calls, {
    dynamic: "gcc",
    with_a_private_unwinder: "gcc -static-libgcc -static-libstdc++",
    with_llvms_unwinder: "clang -stdlib=libc++ -rtlib=libgcc -lunwind",
    statically_linked: "gcc -static",
    static_pie: "gcc -static-pie",
});

#[test]
fn open_calls_are_shown_as_unfinished() {
    let mut target = with_open_calls("gcc");
    let tool = target.attach(&OPEN_CALLS);
    target.advance();
    let slices = target.detach(tool).slices();
    let endings: Vec<_> = slices.named("through_pointer").iter().map(|call| call.arg("ended")).collect();
    assert_eq!(endings[..4], [json!(null), json!("unwound"), json!("unfinished"), json!("unfinished")]);
    target.finish();
}

#[test]
fn open_calls_outlast_a_killed_injector_and_the_next_one() {
    for attach_again in [false, true] {
        let mut target = with_open_calls("gcc");
        let tool = target.attach(&OPEN_CALLS);
        target.advance();
        kill(tool);
        if attach_again {
            target.detach(target.attach(&["--task", "main"]));
            target.state().assert_is_detached();
        }
        target.finish();
    }
}
