//! Threads and processes that have ended cost no memory.

use itt_tests::process::status_field;
use itt_tests::{Scratch, build, wait_until};
use rustix::process::Pid;

/// Leaves room for the name and id of each one that ended, but not for its buffers.
const MOST_GROWTH_KIB: u64 = 24 << 10;

fn resident_kib(pid: Pid) -> u64 {
    let field = status_field(pid, "VmRSS").expect("a live process");
    field.trim_end_matches(" kB").parse().expect("a size")
}

fn assert_bounded(kind: &str, count: usize) {
    let scratch = Scratch::new();
    let running = scratch
        .start_tracing(&["--task", "ends_in_*"], &[&build("processes/churn.c"), kind, &count.to_string()]);
    let program = running.await_checkpoint("warm");
    let in_use = || resident_kib(program) + resident_kib(running.pid());
    let limit = in_use() + MOST_GROWTH_KIB;
    scratch.release("warm");
    running.await_checkpoint("churned");
    wait_until(&format!("memory falls from {} to {limit} KiB", in_use()), || in_use() <= limit);
    scratch.release("churned");
    let recording = scratch.finish_tracing(running);
    recording.run.assert_success();
    recording.assert_counts(&[
        ("ends_in_ret", count),
        ("ends_in_jump", count),
        ("ends_in_pointer_jump", count),
    ]);
}

#[test]
fn ten_thousand_threads() {
    assert_bounded("threads", 10_000);
}

#[test]
fn a_thousand_forks() {
    assert_bounded("forks", 1_000);
}
