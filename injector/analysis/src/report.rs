//! What an analysis found. It serialises as `report --json`, and displays as `report`.

mod frames;
mod functions;
mod stacks;

use std::collections::BTreeMap;

use itt_trace::Number;
use serde::Serialize;

pub use frames::*;
pub use functions::*;
pub use stacks::*;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    pub tool_version: String,
    pub command: Vec<String>,
    /// The trace lacks its end, so the figures cover only the start of the run.
    pub cut_short: bool,
    /// The start of the first event, on the trace's clock.
    pub start_ns: u64,
    /// From then to the end of the last event.
    pub duration_ns: u64,
    pub processes: u64,
    pub threads: u64,
    /// By falling self time.
    pub functions: Vec<FunctionReport>,
    pub frames: Vec<FramesReport>,
    /// What the hooks themselves cost, if the trace says.
    pub hooks: Option<HookCost>,
    /// By falling time spent running.
    pub sampled: Vec<SampledFunction>,
    /// By falling total time.
    pub groups: Vec<Group>,
    /// Of the whole run.
    pub breakdown: Option<Breakdown>,
    pub histograms: Vec<HistogramReport>,
    pub counters: Vec<CounterReport>,
    pub markers: Vec<Count>,
    pub metadata: Vec<Metadata>,
    /// Calls of an `end` function with no `begin` open.
    pub unmatched_ends: Vec<Count>,
    pub paused: Intervals,
    /// Waits of the program's threads for the injector.
    pub stalls: Intervals,
    pub skipped: Vec<Skipped>,
    pub untraced: Vec<Untraced>,
    pub lost_events: u64,
    /// Why events were lost, each reason once.
    pub loss_reasons: Vec<String>,
    /// What to keep in mind about these figures, in sentences.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Name {
    pub name: String,
    pub domain: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Thread {
    pub tid: u32,
    pub name: String,
}

/// Captured values, by their keys.
pub type Values = BTreeMap<String, serde_json::Value>;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct HistogramReport {
    #[serde(flatten)]
    pub name: Name,
    /// Rising.
    pub x: Vec<Number>,
    pub y: Vec<Number>,
}

/// A counter, over all processes.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CounterReport {
    #[serde(flatten)]
    pub name: Name,
    pub updates: u64,
    pub min: Number,
    pub max: Number,
    pub last: Number,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Count {
    #[serde(flatten)]
    pub name: Name,
    pub count: u64,
}

/// The last value of each key in one scope.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Metadata {
    #[serde(flatten)]
    pub owner: Owner,
    pub values: Values,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(tag = "scope", rename_all = "lowercase")]
pub enum Owner {
    Global,
    Process { pid: u32 },
    Thread { tid: u32 },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Intervals {
    pub count: u64,
    pub total_ns: u64,
}

/// A hook that was refused.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Skipped {
    pub function: String,
    pub module: String,
    pub reason: String,
}

/// A child that ran without being traced.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Untraced {
    pub pid: u32,
    pub program: String,
    pub reason: String,
}
