//! The main job: the command line, tasks, frames, the trace file and the report.

mod bad_input;
mod command_line;
mod frames;
mod names;
mod output;
mod report;
pub mod sample;
pub mod sqlite;
mod tasks;

use itt_tests::build;

/// Makes 3 calls of `handle_batch`, 12 of `handle_item` and 5 of `count_down`, then prints `done`.
fn batches() -> String {
    build("basics/batches.c")
}
