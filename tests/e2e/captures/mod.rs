//! The whole ITT model from rules: typed captures, metadata, counters, histograms and filters.

mod bad_pointers;
mod commands;
mod debug_info;
mod events;
mod expressions;
mod filters;
mod hard_programs;
mod real_programs;
mod rule_files;
mod samples;
mod signatures;
mod values;

use itt_tests::{Program, Scratch, Slice, Trace};
use serde_json::Value;

fn with_debug_info(source: &str) -> String {
    Program::new(source).flags("-g").build()
}

fn record_service(rules: &str) -> Trace {
    Scratch::new().record(rules, &[&with_debug_info("captures/service.c")])
}

/// Checks the slice's arguments that `expected`, an object, has keys for.
#[track_caller]
fn assert_args(slice: &Slice, expected: Value) {
    let keys = expected.as_object().expect("an object").keys();
    assert_eq!(
        Value::from_iter(keys.map(|key| (key.clone(), slice.arg(key)))),
        expected,
        "in {}",
        slice.name
    );
}
