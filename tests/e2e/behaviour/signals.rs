//! Ctrl-C, SIGTERM and job control reach the program as they would without the tool.

use std::fs::File;
use std::io::Write;
use std::thread::sleep;
use std::time::Duration;

use itt_tests::process::status_field;
use itt_tests::{Running, Scratch, build, wait_until};
use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

use super::{DO_WORK, worker};

const ON_SIGNAL: [&str; 2] = ["--task", "on_signal"];

fn assert_delivered_once(scratch: &Scratch, running: Running, send: impl FnOnce(&Running)) {
    running.await_checkpoint("listening");
    send(&running);
    running.await_line("signalled");
    // Time for a second copy to arrive.
    sleep(Duration::from_millis(300));
    scratch.release("listening");
    let recording = scratch.finish_tracing(running);
    recording.run.assert_exit(7).assert_lists(&["received 1\n"]);
    assert_eq!(recording.report().calls("on_signal"), 1);
}

fn assert_each_signal_delivered_once(send: fn(&Running, Signal)) {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT, Signal::USR1] {
        let scratch = Scratch::new();
        let running = scratch.start_tracing(&ON_SIGNAL, &[&build("processes/signal_counter.c")]);
        assert_delivered_once(&scratch, running, |running| send(running, signal));
    }
}

#[test]
fn a_signal_to_the_tool_alone_is_delivered_once() {
    assert_each_signal_delivered_once(Running::signal);
}

#[test]
fn a_signal_to_the_whole_group_is_delivered_once() {
    assert_each_signal_delivered_once(Running::signal_group);
}

/// Starts the tool on a terminal of its own, and returns the keyboard too.
fn start_on_terminal(scratch: &Scratch, options: &[&str], argv: &[&str]) -> (Running, File) {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let keyboard = openpt(flags).expect("open a terminal");
    unlockpt(&keyboard).expect("unlock the terminal");
    let terminal = ioctl_tiocgptpeer(&keyboard, flags).expect("open the terminal's other side");
    let mut command = scratch.tracing_command(&["setsid", "--ctty"], options, argv);
    (Running::start_session(command.stdin(terminal)), keyboard.into())
}

#[test]
fn ctrl_c_on_a_terminal_is_delivered_once() {
    let scratch = Scratch::new();
    let (running, mut keyboard) =
        start_on_terminal(&scratch, &ON_SIGNAL, &[&build("processes/signal_counter.c")]);
    assert_delivered_once(&scratch, running, |_| keyboard.write_all(b"\x03").expect("type"));
}

#[test]
fn the_program_can_read_its_terminal() {
    let scratch = Scratch::new();
    let (running, mut keyboard) =
        start_on_terminal(&scratch, &["--task", "read"], &["head", "-1", "/dev/tty"]);
    keyboard.write_all(b"typed\n").expect("type");
    running.finish().assert_success().assert_prints("typed\n");
}

#[test]
fn an_unhandled_signal_ends_the_program_and_the_trace_is_whole() {
    for (signal, send) in
        [(Signal::TERM, Running::signal as fn(&Running, Signal)), (Signal::INT, Running::signal_group)]
    {
        let scratch = Scratch::new();
        let running = scratch.start_tracing(&DO_WORK, &[&worker(), "100", "100"]);
        running.await_checkpoint("halfway");
        send(&running, signal);
        let recording = scratch.finish_tracing(running);
        recording.run.assert_killed_by(signal);
        let report = recording.report();
        assert_eq!((report.calls("do_work"), report.cut_short), (100, false));
    }
}

/// A shell sees only the tool, so the tool must stop and go on together with the program.
fn assert_stops_and_continues(stop: impl FnOnce(&Running, Pid)) {
    let scratch = Scratch::new();
    let running = scratch.start_tracing(&DO_WORK, &[&worker(), "100", "100"]);
    let program = running.await_checkpoint("halfway");
    stop(&running, program);
    let is_stopped = |pid| status_field(pid, "State").is_some_and(|state| state.starts_with('T'));
    wait_until("the program and the tool have stopped", || is_stopped(program) && is_stopped(running.pid()));
    scratch.release("halfway");
    running.signal_group(Signal::CONT);
    let recording = scratch.finish_tracing(running);
    recording.run.assert_success();
    assert_eq!(recording.report().calls("do_work"), 200);
}

#[test]
fn ctrl_z_stops_the_job() {
    assert_stops_and_continues(|running, _| running.signal_group(Signal::TSTP));
}

#[test]
fn a_program_that_stops_alone_stops_the_job() {
    assert_stops_and_continues(|_, program| kill_process(program, Signal::STOP).expect("stop the program"));
}
