//! Children, launcher scripts and daemons.

use std::collections::BTreeSet;

use itt_tests::{Program, Scratch};
use rustix::process::{Signal, test_kill_process};

use super::{DO_WORK, verify, worker};

optimised_builds!(every_kind_of_child, |toolchain| verify("processes/family.c", toolchain, &[]));

#[test]
fn a_launcher_script_with_a_cleared_environment_and_closed_descriptors() {
    let (scratch, worker) = (Scratch::new(), worker());
    let script = format!(
        "#!/bin/bash
         for fd in {{3..254}}; do exec {{fd}}>&-; done
         {worker} 1 | cat
         env -i {worker} 10 &
         wait
         cd /
         exec env -i sh -c 'exec {worker} 100'"
    );
    let slices = scratch.trace_unchanged(&DO_WORK, &[&scratch.script("launcher", &script)]).slices();
    let calls = slices.named("do_work");
    assert_eq!(calls.len(), 111);
    assert_eq!(BTreeSet::from_iter(calls.iter().map(|call| call.pid)).len(), 3);
    assert!(calls.iter().all(|call| call.process.as_ref().is_some_and(|name| name.contains("worker"))));
}

#[test]
fn a_handler_may_fork_in_the_middle_of_a_probe() {
    let (scratch, program) = (Scratch::new(), itt_tests::build("processes/fork_in_handler.c"));
    let output = scratch.tool(&["--task", "do_work", "-o", "out.pftrace", &program]).assert_success().text();
    let (crashed, calls) = output.trim().split_once(' ').expect("two numbers");
    assert_eq!(crashed, "0");
    // A child may begin one call before it notices what it is.
    let calls: usize = calls.parse().expect("a number");
    assert!((calls..=calls + 100).contains(&scratch.open("out.pftrace").report().calls("do_work")));
}

#[test]
fn a_script_that_stops_itself_can_be_continued_by_its_child() {
    let script = "(until grep -q stopped /proc/$$/status; do :; done; sleep 0.1; /bin/true; kill -CONT $$) &
        kill -STOP $$; wait; $0 3";
    let recording = Scratch::new().trace_unchanged(&DO_WORK, &["sh", "-c", script, &worker()]);
    recording.assert_counts(&[("do_work", 3)]);
}

#[test]
fn a_program_has_its_usual_room_for_a_title() {
    let perl = r#"perl -e '$0 = "x" x 200; open F, "/proc/self/cmdline"; print <F> =~ tr/x//'; $0 1"#;
    let recording = Scratch::new().trace_unchanged(&DO_WORK, &["sh", "-c", perl, &worker()]);
    recording.assert_counts(&[("do_work", 1)]);
}

#[test]
fn ldd_lists_what_it_lists_untraced() {
    let script = "ldd /bin/true | cut -d'(' -f1; $0 1";
    let recording = Scratch::new().trace_unchanged(&DO_WORK, &["sh", "-c", script, &worker()]);
    recording.assert_counts(&[("do_work", 1)]);
}

#[test]
fn a_pipe_ends_when_the_program_closes_it() {
    let script = "$0 --task do_work -o out.pftrace sh -c 'exec >&-; until [ -e ended ]; do :; done' |
        { cat; touch ended; echo ended; }";
    let run = Scratch::new().run(&["sh", "-c", script, &itt_tests::paths::itt_inject()]);
    assert_eq!(run.text(), "ended\n");
}

#[test]
fn children_of_system_and_popen_are_followed() {
    let script = "import os, subprocess, sys
os.system(sys.argv[1] + ' 1')
os.popen(sys.argv[1] + ' 10').read()
subprocess.run([sys.argv[1], '100'], env={})";
    let recording = Scratch::new().trace_unchanged(&DO_WORK, &["/usr/bin/python3", "-c", script, &worker()]);
    recording.assert_counts(&[("do_work", 111)]);
}

#[test]
fn no_children_leaves_out_started_programs() {
    let script = format!("{} 5; exit", worker());
    let options = ["--no-children", "--task", "do_work", "--task", "wait4"];
    let counts = Scratch::new().trace_unchanged(&options, &["sh", "-c", &script]).counts();
    assert!(counts.of("do_work") == 0 && counts.of("wait4") > 0, "{counts:?}");
}

#[test]
fn no_children_leaves_out_forks() {
    let scratch = Scratch::new();
    scratch.release("warm");
    scratch.release("churned");
    let options = ["--no-children", "--task", "ends_in_ret", "--task", "wait"];
    let recording = scratch.trace(&options, &[&itt_tests::build("processes/churn.c"), "forks", "8"]);
    recording.run.assert_success();
    recording.assert_counts(&[("ends_in_ret", 0), ("wait", 8)]);
}

#[test]
fn an_untraceable_child_runs_and_is_named() {
    let scratch = Scratch::new();
    let script = format!("/usr/bin/fzf --version; {} 3", worker());
    let recording = scratch.trace_unchanged(&["--quiet", "--task", "do_work"], &["sh", "-c", &script]);
    recording.run.assert_says(&["fzf", "Go program"]);
    recording.assert_counts(&[("do_work", 3)]);
}

fn daemon() -> String {
    Program::new("processes/worker.c").flags("-DDAEMON").build()
}

#[test]
fn the_tool_waits_for_a_daemon_and_says_so() {
    let scratch = Scratch::new();
    let running = scratch.start_tracing(&DO_WORK, &[&daemon(), "10", "100"]);
    running.await_checkpoint("halfway");
    running.await_message("waiting");
    assert!(!running.has_ended());
    scratch.release("halfway");
    let recording = scratch.finish_tracing(running);
    recording.run.assert_success().assert_lists(&["finished"]);
    recording.assert_counts(&[("do_work", 110)]);
}

#[test]
fn an_interrupt_finishes_the_trace_and_leaves_the_daemon_running() {
    let scratch = Scratch::new();
    let running = scratch.start_tracing(&DO_WORK, &[&daemon(), "10", "5000000"]);
    let daemon = running.await_checkpoint("halfway");
    running.await_message("waiting");
    running.signal_group(Signal::INT);
    running.await_end();
    assert_eq!(test_kill_process(daemon), Ok(()));
    scratch.release("halfway");
    running.await_line("finished");
    let recording = scratch.finish_tracing(running);
    recording.assert_counts(&[("do_work", 10)]);
    assert!(!recording.report().cut_short);
}
