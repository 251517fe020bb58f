//! A traced program behaves as it does untraced, and every call is recorded once.

mod code;
mod corpus;
mod environment;
mod every_function;
mod loss;
mod memory;
mod modules;
mod processes;
mod registers;
mod signals;
mod stacks;
mod unwinding;

use itt_tests::{Program, build, ledger};

const DO_WORK: [&str; 2] = ["--task", "do_work"];

/// `worker BEFORE [AFTER]` calls `do_work`, with the checkpoint `halfway` between the two counts.
fn worker() -> String {
    build("processes/worker.c")
}

/// Builds a program that keeps a ledger, and checks a trace of it against that.
#[track_caller]
fn verify(source: &str, toolchain: &str, arguments: &[&str]) {
    let program = Program::new(source).by(toolchain).build();
    ledger::verify(&[&[program.as_str()], arguments].concat());
}
