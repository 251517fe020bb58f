//! Attaching and detaching are safe wherever the threads stand.

use itt_tests::{Program, Running, Scratch, build};

use super::state::State;
use super::{Target, plugin, record_a_round, rounds};

const WITH_LIBC: [&str; 6] = ["--task", "subject", "--task", "malloc", "--task", "dl*"];

fn stand_in(place: &str) {
    let program = Program::new("attach/positions.c").flags("-rdynamic").build();
    let mut target = Target::start(&[&program, place, &plugin()]);
    let tool = target.attach(&WITH_LIBC);
    target.advance();
    assert!(target.detach(tool).report().calls("subject") > 0);
    target.state().assert_is_detached();
    target.state().assert_code_is_from_files();

    // The thread is still there, and now returns to other trampolines than those that it left.
    let tool = target.attach(&["--task", "subject", "--task", "main"]);
    target.advance();
    assert!(target.detach(tool).report().calls("subject") > 0);
    target.state().assert_is_detached();
    target.finish();
}

cases!(a_thread, stand_in, {
    in_the_patched_bytes: "patched_bytes",
    in_a_handler_that_returns_to_the_patched_bytes: "handler",
    in_such_a_handler_on_an_alternate_stack: "alternate_stack",
    in_malloc_with_its_lock: "malloc",
    in_the_list_of_modules_with_its_lock: "module_list",
    in_dlopen_with_its_lock: "dlopen",
});

fn block_in(call: &str) {
    let mut target = Target::start(&[&build("attach/blocking.c"), call]);
    let function = if call == "futex" { "syscall" } else { call };
    let tool = target.attach(&["--strict", "--task", "block", "--task", function]);
    target.advance();
    let report = target.detach(tool).report();
    assert!(report.calls("block") == 1 && report.calls(function) > 0, "{report:#?}");
    target.state().assert_is_detached();
    target.finish();
}

cases!(a_blocking_call_carries_on, block_in, {
    read: "read",
    recv_with_a_timeout: "recv",
    recvmmsg_with_a_timeout: "recvmmsg",
    nanosleep: "nanosleep",
    poll: "poll",
    epoll_wait: "epoll_wait",
    futex: "futex",
    sigsuspend: "sigsuspend",
    sigwaitinfo: "sigwaitinfo",
    pause: "pause",
});

#[test]
fn the_first_thread_has_exited() {
    let mut target = Target::start(&[&rounds(), "orphaned"]);
    let state = || itt_tests::process::status_field(target.pid, "State").expect("a state");
    itt_tests::wait_until("the first thread has exited", || state().starts_with('Z'));
    record_a_round(&mut target);
    target.finish();
}

/// The loader waits on a named pipe that it is told to preload, before it has set up the first thread.
#[test]
fn the_loader_has_only_just_started() {
    let scratch = Scratch::new();
    scratch.run(&["mkfifo", "pipe"]).assert_success();
    let (launcher, program) = (build("attach/debuggable.c"), rounds());
    let running = Running::start(&mut scratch.command(&[&launcher, "env", "LD_PRELOAD=./pipe", &program]));
    let pipe = std::fs::File::create(scratch.path("pipe")).expect("open the pipe");
    let pid = running.pid().to_string();
    scratch.tool(&["--task", "main", "--pid", &pid]).assert_refused(125, &["loader", "try again"]);
    assert!(!State::of(running.pid()).has_payload());
    drop(pipe);
    running.await_checkpoint("stage0");
}
