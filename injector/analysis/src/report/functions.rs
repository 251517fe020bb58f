//! The parts of a report that are about functions.

use serde::Serialize;

use super::{Name, Values};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FunctionReport {
    #[serde(flatten)]
    pub name: Name,
    pub calls: u64,
    /// Counts recursion once.
    pub total_ns: u64,
    pub self_ns: u64,
    pub p50_ns: u64,
    pub p90_ns: u64,
    pub p99_ns: u64,
    pub max_ns: u64,
    pub slow: u64,
    pub unwound: u64,
    pub unfinished: u64,
    pub tail_calls: u64,
    /// About how much of its self time belongs to its own hook and to those directly under it.
    pub hook_ns: u64,
    /// That is a large part of its total time.
    pub distorted: bool,
    /// Slowest first.
    pub slowest: Vec<Call>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Call {
    /// On the trace's clock.
    pub start_ns: u64,
    pub duration_ns: u64,
    pub tid: u32,
    pub values: Values,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct HookCost {
    pub per_call_ns: u64,
    pub total_ns: u64,
}

/// Time in the system's code counts for the innermost function of the program above it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SampledFunction {
    pub name: String,
    pub module: String,
    pub running_ns: u64,
    pub blocked_ns: u64,
    /// With the functions under it.
    pub total_ns: u64,
}

/// The calls or frames of one name that captured the same value.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Group {
    #[serde(flatten)]
    pub name: Name,
    pub key: String,
    /// Null for the values that came after there were too many to tell apart.
    pub value: serde_json::Value,
    pub calls: u64,
    pub total_ns: u64,
    pub p50_ns: u64,
    pub p99_ns: u64,
    pub max_ns: u64,
}
