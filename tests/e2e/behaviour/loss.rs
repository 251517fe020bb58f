//! The program is killed, the injector is killed, the disk fills, or shared memory is overwritten.

use std::fs;
use std::path::Path;

use itt_tests::paths::{itt_inject, work_folder};
use itt_tests::{Running, Scratch, build, wait_until};
use rustix::process::{Resource, Rlimit, Signal, kill_process, prlimit};

use super::{DO_WORK, worker};

/// More calls than any buffer holds, so that a program that waited for the injector would hang.
const FLOOD: &str = "30000000";

#[test]
fn a_killed_program_leaves_every_call() {
    let scratch = Scratch::new();
    let running = scratch.start_tracing(&DO_WORK, &[&worker(), "12345", "1"]);
    kill_process(running.await_checkpoint("halfway"), Signal::KILL).expect("kill the program");
    let recording = scratch.finish_tracing(running);
    recording.run.assert_killed_by(Signal::KILL);
    recording.assert_counts(&[("do_work", 12345)]);
    assert!(!recording.report().cut_short);
}

#[track_caller]
fn assert_readable_but_cut_short(scratch: &Scratch) {
    let trace = scratch.open("out.pftrace");
    let report = trace.report();
    assert!(report.cut_short && report.calls("do_work") > 0, "{report:#?}");
    let answers = trace.query_damaged(&["select count(*) calls from slice where name = 'do_work'"]);
    assert!(answers[0][0]["calls"].as_u64() > Some(0));
}

/// Starts a script that waits at `halfway` with some of its calls on disk. It then floods the tool with
/// calls and starts another program.
fn start_long_run(scratch: &Scratch) -> Running {
    let script = format!("{0} 100000 {FLOOD} && {0} 1 && echo survived", worker());
    let running = scratch.start_tracing(&DO_WORK, &["sh", "-c", &script]);
    running.await_checkpoint("halfway");
    wait_until("calls reach the disk", || {
        scratch.tool(&["report", "out.pftrace"]).text().contains("do_work")
    });
    running
}

#[test]
fn a_killed_injector_leaves_the_program_unharmed() {
    let scratch = Scratch::new();
    let running = start_long_run(&scratch);
    running.signal(Signal::KILL);
    running.await_end();
    scratch.release("halfway");
    running.await_line("survived");
    running.finish().assert_silent();
    assert_readable_but_cut_short(&scratch);
}

#[test]
fn a_disk_that_fills_leaves_the_program_unharmed() {
    let scratch = Scratch::new();
    let running = start_long_run(&scratch);
    let size = Some(scratch.read("out.pftrace").len() as u64 + 20_000);
    prlimit(Some(running.pid()), Resource::Fsize, Rlimit { current: size, maximum: size })
        .expect("limit file sizes");
    scratch.release("halfway");
    running.finish().assert_success().assert_lists(&["survived"]).assert_says(&["cut short"]);
    assert_readable_but_cut_short(&scratch);
}

#[test]
fn overwritten_shared_memory_neither_crashes_nor_hangs_the_injector() {
    for seed in ["0", "1", "2", "3", "4"] {
        let recording =
            Scratch::new().trace(&["--task", "ends_in_*"], &[&build("processes/scribbler.c"), seed]);
        let run = &recording.run;
        assert!(run.text().starts_with("overwritten") && run.text() != "overwritten 0\n", "{run}");
        assert!(!run.stderr.contains("panicked"), "{run}");
        run.assert_says(&["out.pftrace"]);
        assert!(!recording.report().cut_short, "{run}");
    }
}

#[test]
fn nothing_is_left_in_temporary_folders() {
    for victim_is_the_tool in [false, true] {
        let scratch = Scratch::new();
        fs::create_dir(scratch.path("tmp")).expect("create a folder");
        let mut command = scratch.tracing_command(&[], &DO_WORK, &[&worker(), "100000", "1"]);
        let running = Running::start(command.env("TMPDIR", scratch.path("tmp")));
        let program = running.await_checkpoint("halfway");

        // Other programs share /tmp and /dev/shm, so look only at the files that these two are using.
        let mut in_use = Vec::new();
        for pid in [running.pid(), program] {
            let script = format!("cd /proc/{} && readlink fd/* && cat maps", pid.as_raw_nonzero());
            in_use.extend(scratch.run(&["sh", "-c", &script]).text().split_whitespace().map(String::from));
        }
        assert!(in_use.contains(&worker()));
        in_use.retain(|path| path.starts_with("/tmp/") || path.starts_with("/dev/shm/"));
        in_use.retain(|path| !Path::new(path).starts_with(work_folder("")) && *path != itt_inject());

        kill_process(if victim_is_the_tool { running.pid() } else { program }, Signal::KILL).expect("kill");
        running.finish();
        in_use.retain(|path| fs::metadata(path).is_ok_and(|file| file.is_file()));
        assert_eq!([in_use, scratch.list("tmp")].concat(), [""; 0]);
    }
}
