//! Calls that are left without returning, and code that looks at its callers.

use itt_tests::{Program, Scratch, build, ledger, task_options};
use rustix::process::Signal;

use super::verify;

all_builds!(
    exceptions,
    |toolchain| verify("unwinding/exceptions.cpp", toolchain, &[]),
    private_unwinder: "gcc -O2 -static-libgcc -static-libstdc++",
    stripped_private_unwinder: "gcc -O2 -static-libgcc -static-libstdc++ -Wl,--exclude-libs,ALL -rdynamic -s",
);

all_builds!(
    long_jumps,
    |toolchain| verify("unwinding/long_jumps.c", toolchain, &[]),
    fortified: "gcc -O2 -D_FORTIFY_SOURCE=2 -fstack-protector-all",
);

optimised_builds!(
    cancellation,
    |toolchain| verify("unwinding/cancellation.c", toolchain, &[]),
    with_landing_pads: "gcc -O2 -fexceptions",
    unoptimised_with_landing_pads: "clang -O0 -fexceptions",
);

cases!(
    calls_open_at_the_end_are_unfinished,
    |how| {
        let fatal = [("crash", Signal::SEGV), ("abort", Signal::ABORT), ("kill", Signal::KILL)];
        let signal = fatal.into_iter().find_map(|(name, signal)| (name == how).then_some(signal));
        ledger::verify_ending(&[&build("unwinding/endings.c"), how], signal);
    },
    { exit: "exit", immediate_exit: "_exit", exec: "exec", crash: "crash", abort: "abort", sigkill: "kill" }
);

#[test]
fn a_rust_panic_ends_calls_where_it_is_caught() {
    let options = task_options(["job_step", "run_job", "after_job"]);
    let slices = Scratch::new().trace_unchanged(&options, &[&build("unwinding/panics.rs")]).slices();
    for name in ["job_step", "run_job"] {
        let calls = slices.named(name);
        assert_eq!(Vec::from_iter(calls.iter().map(|call| call.ending())), ["returned", "unwound"].repeat(3));
        for (call, after) in calls.iter().zip(slices.named("after_job")) {
            assert!(call.end() + 1_900_000 < after.ts, "{call:?} lasts into the pause before {after:?}");
        }
    }
}

all_builds!(backtraces_and_crash_handlers_see_the_real_callers, |toolchain| {
    verify("unwinding/backtraces.c", &format!("{toolchain} -rdynamic"), &[]);
});

#[test]
fn gdb_sees_the_real_callers() {
    let (scratch, program) =
        (Scratch::new(), Program::new("unwinding/backtraces.c").flags("-rdynamic").build());
    let running = scratch.start_tracing(&["--strict", "--task", "chain_*"], &[&program, "wait"]);
    let pid = running.await_checkpoint("waiting").as_raw_nonzero().to_string();
    let gdb = scratch.run(&["gdb", "-nx", "-batch", "-p", &pid, "-ex", "backtrace"]);
    let text = gdb.assert_success().text();
    let frames = text.lines().filter(|line| line.starts_with('#'));
    let own =
        frames.filter_map(|line| line.split(' ').find(|word| *word == "main" || word.starts_with("chain_")));
    assert_eq!(Vec::from_iter(own), ["chain_bottom", "chain_top", "main"], "{gdb}");
    scratch.release("waiting");
    running.finish().assert_success();
}

fn reader_library() -> String {
    Program::new("unwinding/return_address_lib.c").library("libreader.so").build()
}

optimised_builds!(the_return_address_is_the_real_one, |toolchain| {
    let program = Program::new("unwinding/return_address.c").by(toolchain).flags("-rdynamic");
    ledger::verify(&[&program.link(&reader_library()).build()]);
});

optimised_builds!(the_loader_searches_from_the_real_caller, |toolchain| {
    let plugin = Program::new("modules/plugin.c").library("libplugin.so").build();
    let runpath = format!("-Wl,--enable-new-dtags,-rpath,{}", plugin.trim_end_matches("/libplugin.so"));
    let program = Program::new("unwinding/loader_calls.c").by(toolchain).flags(&runpath);
    ledger::verify(&[&program.link(&reader_library()).build()]);
});
