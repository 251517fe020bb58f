//! Attaching to a running process, and leaving it as it was.

mod bad_input;
mod captures;
mod endings;
mod following;
mod linking;
mod positions;
mod redis;
mod state;
mod stress;
mod surroundings;
pub mod target;

use itt_tests::report::Report;
use itt_tests::{Program, build};

use target::Target;

const SHAPES: [&str; 2] = ["--task", "ends_in_*"];

/// `rounds` calls each shape 100 times after every stage.
fn rounds() -> String {
    build("attach/rounds.c")
}

fn plugin() -> String {
    Program::new("attach/plugin.c").library("libplugin.so").build()
}

#[track_caller]
fn assert_one_round(report: &Report) {
    let calls = ["ends_in_ret", "ends_in_jump", "ends_in_pointer_jump"].map(|name| report.calls(name));
    assert_eq!((calls, report.lost_events), ([100; 3], 0), "{report:#?}");
}

/// Records one round of `rounds`, and checks that the process is as it was afterwards.
#[track_caller]
fn record_a_round(target: &mut Target) {
    let before = target.state();
    let tool = target.attach(&SHAPES);
    target.advance();
    assert_one_round(&target.detach(tool).report());
    target.state().assert_same_as(&before);
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}
