//! Processes that cannot be attached to: the cause, the remedy, and no damage.

use std::os::unix::fs::MetadataExt;
use std::process::Stdio;

use itt_tests::paths::itt_inject;
use itt_tests::process::status_field;
use itt_tests::{Running, Scratch, build, wait_until};
use rustix::process::Pid;

use super::{SHAPES, Target, assert_one_round, is_root, record_a_round, rounds};

const MEMFD_CREATE: &str = "319";
const REBOOT: &str = "169";

#[track_caller]
fn assert_refused(pid: &str, words: &[&str]) {
    let scratch = Scratch::new();
    scratch.tool(&["--task", "main", "--pid", pid]).assert_refused(125, &[&[pid], words].concat());
    assert_eq!(scratch.list(""), [""; 0]);
}

#[track_caller]
fn assert_untouched_by_refusal(target: &Target, words: &[&str]) {
    let before = target.state();
    assert_refused(&target.pid.to_string(), words);
    let after = target.state();
    assert!(after.code == before.code);
    assert_eq!((after.mappings, after.descriptors), (before.mappings, before.descriptors));
}

#[track_caller]
fn assert_refused_to(scratch: &Scratch, user: &[&str], pid: Pid, words: &[&str]) {
    let argv = ["./tool", "--task", "main", "--pid", &pid.to_string()];
    scratch.run(&[user, &argv].concat()).assert_refused(125, words);
}

#[test]
fn no_such_process() {
    for pid in ["0", "4194305", "4294967295"] {
        assert_refused(pid, &["no such process", "pgrep"]);
    }
}

#[test]
fn a_zombie() {
    let ended = Running::start(&mut Scratch::new().command(&["true"]));
    ended.await_end();
    assert_refused(&ended.pid().to_string(), &["zombie", "running process"]);
}

#[test]
fn a_thread() {
    let target = Target::start(&[&rounds(), "orphaned"]);
    let (pid, threads) = (target.pid.to_string(), target.scratch.list(&format!("/proc/{}/task", target.pid)));
    let thread = threads.iter().find(|&thread| *thread != pid).expect("a second thread");
    assert_refused(thread, &["thread of process", &pid]);
    target.finish();
}

#[test]
fn another_users_process() {
    assert_another_users_process_is_refused();
}

pub fn assert_another_users_process_is_refused() {
    let (scratch, user) = Scratch::for_anyone(&rounds());
    // Without root, a setuid program is the only way to start one. This one waits for a password.
    let argv: &[&str] = if is_root() { &["cat"] } else { &["su", "root", "-c", "true"] };
    let other = Running::start(scratch.command(argv).stdin(Stdio::piped()));
    let owner = || std::fs::metadata(format!("/proc/{}/mem", other.pid())).expect("a process").uid();
    wait_until("it belongs to root", || {
        owner() == 0 && status_field(other.pid(), "Name").as_deref() == Some(argv[0])
    });
    assert_refused_to(&scratch, user, other.pid(), &["another user", "as root"]);
    assert!(!other.has_ended());
}

#[test]
fn a_process_that_is_not_dumpable() {
    let (scratch, user) = Scratch::for_anyone(&rounds());
    let target = Target::start_in(scratch.clone(), &[user, &["./app", "undumpable"]].concat());
    assert_refused_to(&scratch, user, target.pid, &["as root"]);
    target.finish();
}

#[test]
fn a_debugger_is_there() {
    let target = Target::start(&["strace", "-o", "/dev/null", &rounds()]);
    assert_untouched_by_refusal(&target, &["debugger", "strace", "detach"]);
    target.finish();
}

#[test]
fn another_injector_is_there() {
    let mut target = Target::start(&[&rounds()]);
    let first = target.attach(&SHAPES);
    assert_untouched_by_refusal(&target, &["another itt-inject", &first.pid().to_string(), "stop that"]);
    target.advance();
    assert_one_round(&target.detach(first).report());
    target.finish();
}

#[test]
fn an_injector_has_launched_it() {
    let target = Target::start(&[&itt_inject(), "--task", "main", &rounds()]);
    assert_untouched_by_refusal(&target, &["another itt-inject"]);
}

#[test]
fn a_program_that_its_loader_was_told_to_run() {
    let target = Target::start(&["/lib64/ld-linux-x86-64.so.2", &rounds()]);
    assert_untouched_by_refusal(&target, &["loader", "the program itself"]);
    target.finish();
}

fn confined(call: &str, action: &str) -> Target {
    Target::start(&[&build("attach/confined.c"), call, action, &rounds()])
}

#[test]
fn a_seccomp_filter_that_would_kill_it() {
    let target = confined(MEMFD_CREATE, "kill");
    assert_untouched_by_refusal(&target, &["seccomp", "without that filter"]);
    target.finish();
}

#[test]
fn a_seccomp_filter_that_makes_a_call_fail() {
    let target = confined(MEMFD_CREATE, "fail");
    assert_untouched_by_refusal(&target, &["seccomp"]);
    target.finish();
}

/// Only root can read a filter, and only if it has none itself.
#[test]
fn a_harmless_seccomp_filter() {
    let mut target = confined(REBOOT, "kill");
    if is_root() && status_field(rustix::process::getpid(), "Seccomp").as_deref() == Some("0") {
        record_a_round(&mut target);
    } else {
        assert_untouched_by_refusal(&target, &["seccomp"]);
    }
    target.finish();
}

#[test]
fn no_free_descriptor_or_memory() {
    for limit in ["--nofile=3", "--as=64000000"] {
        let target = Target::start(&[&rounds()]);
        let before = target.state();
        target.scratch.run(&["prlimit", limit, "--pid", &target.pid.to_string()]).assert_success();
        assert_refused(&target.pid.to_string(), &["short of memory or of descriptors"]);
        target.state().assert_same_as(&before);
        target.finish();
    }
}

#[test]
fn a_mistake_in_the_rules_or_the_output() {
    let target = Target::start(&[&rounds()]);
    target.start_tool(&["--rules", "absent.toml"]).finish().assert_refused(125, &["absent.toml"]);
    let options = ["--task", "main", "-o", "absent/out.pftrace", "--pid", &target.pid.to_string()];
    target.scratch.tool(&options).assert_refused(125, &["absent/out.pftrace"]);
    assert!(!target.state().has_payload());
    target.finish();
}
