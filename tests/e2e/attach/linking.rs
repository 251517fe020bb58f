//! Static and musl programs, launched and attached.

use itt_tests::{Program, Scratch};

use super::{SHAPES, Target, assert_one_round, record_a_round};

macro_rules! linkings {
    ($module:ident, $check:expr) => {
        cases!($module, $check, {
            statically_linked: "gcc -static",
            static_pie: "gcc -static-pie",
            musl: "musl-gcc",
            static_musl: "musl-gcc -static",
        });
    };
}

fn rounds_by(toolchain: &str) -> String {
    Program::new("attach/rounds.c").by(toolchain).build()
}

linkings!(attached, |toolchain| {
    let mut target = Target::start(&[&rounds_by(toolchain)]);
    record_a_round(&mut target);
    target.advance();
    record_a_round(&mut target);
    target.finish();
});

linkings!(launched, |toolchain| {
    let scratch = Scratch::new();
    scratch.release("last");
    scratch.release("stage0");
    let recording = scratch.trace(&SHAPES, &[&rounds_by(toolchain)]);
    recording.run.assert_success().assert_lists(&["finished"]);
    // Half a round comes before the first stage.
    let report = recording.report();
    assert_eq!([report.calls("ends_in_ret"), report.calls("ends_in_pointer_jump")], [150; 2]);
});

cases!(
    launched_with_exceptions_and_threads,
    |toolchain| {
        let scratch = Scratch::new();
        scratch.release("stage0");
        scratch.release("stage1");
        let program = Program::new("attach/open_calls.cpp").by(toolchain).build();
        let recording = scratch.trace(&["--strict", "--task", "through_*"], &[&program]);
        recording.run.assert_success().assert_lists(&["finished"]);
        let report = recording.report();
        assert_eq!([report.calls("through_pointer"), report.calls("through_library")], [6; 2]);
    },
    { statically_linked: "gcc -static", static_pie: "gcc -static-pie" }
);

cases!(
    launched_and_later_attached,
    |toolchain| {
        let (tool, program) = (itt_tests::paths::itt_inject(), rounds_by(toolchain));
        let launch = [&tool, "--task", "*", "--duration", "1ms", "-o", "launch.pftrace", "--", &program];
        let mut target = Target::start(&launch);
        target.running.await_message("wrote");
        let tool = target.attach(&SHAPES);
        target.advance();
        assert_one_round(&target.detach(tool).report());
        target.state().assert_is_detached();
        target.state().assert_code_is_from_files();
        target.advance();
    },
    { dynamic: "gcc", statically_linked: "gcc -static", musl: "musl-gcc" }
);
