//! The commands that read a trace: `report`, `diff`, `convert` and `open`.

mod bad_input;
mod causes;
mod convert;
mod diff;
mod drill_down;
mod figures;
mod open;
mod page;

use itt_tests::scratch::TRACE_FILE;
use itt_tests::{Program, Scratch, Trace};
use serde_json::Value;

const GAME_RULES: &str = "
domain = 'game'
[[frame]]
function = 'render'
slow = '300ms'
fast = '100ms'
[[task]]
function = 'load_asset'
capture.path = 'path'
[[task]]
function = 'draw'
domain = 'graphics'
capture.layer = 'layer'";

/// Records `analysis/game.c` with these options and arguments.
fn record_game(scratch: &Scratch, options: &[&str], arguments: &[&str]) -> Trace {
    let game = Program::new("analysis/game.c").flags("-g").build();
    scratch.write("game.toml", GAME_RULES);
    let options = [&["--strict", "--rules", "game.toml"], options].concat();
    let recording = scratch.trace(&options, &[&[&*game], arguments].concat());
    recording.run.assert_success();
    recording.trace
}

#[track_caller]
fn report(scratch: &Scratch, options: &[&str]) -> Value {
    let run = scratch.tool(&[&["report", TRACE_FILE, "--json"], options].concat());
    serde_json::from_slice(&run.assert_success().stdout).expect("JSON")
}

#[track_caller]
fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("not a list: {value}"))
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("not a number: {value}"))
}

/// One member of each element.
fn column(rows: &Value, key: &str) -> Value {
    list(rows).iter().map(|row| row[key].clone()).collect()
}
