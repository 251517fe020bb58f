//! What an analysis found. It serialises as `report --json`, and displays as `report`.

use std::collections::BTreeMap;

use itt_trace::Number;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    pub tool_version: String,
    pub command: Vec<String>,
    /// The trace lacks its end, so the figures cover only the start of the run.
    pub cut_short: bool,
    /// From the start of the first event on the timeline to the end of the last.
    pub duration_ns: u64,
    pub processes: u64,
    pub threads: u64,
    /// By falling self time.
    pub functions: Vec<FunctionReport>,
    pub frames: Vec<FramesReport>,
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
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Name {
    pub name: String,
    pub domain: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FunctionReport {
    #[serde(flatten)]
    pub name: Name,
    pub calls: u64,
    /// Counts recursion once.
    pub total_ns: u64,
    pub self_ns: u64,
    pub p50_ns: u64,
    pub p99_ns: u64,
    pub max_ns: u64,
    pub slow: u64,
    pub unwound: u64,
    pub unfinished: u64,
    pub tail_calls: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FramesReport {
    #[serde(flatten)]
    pub name: Name,
    pub count: u64,
    pub slow: u64,
    pub good: u64,
    pub fast: u64,
    pub total_ns: u64,
    pub p50_ns: u64,
    pub p99_ns: u64,
    pub max_ns: u64,
    pub unwound: u64,
    pub unfinished: u64,
    /// Slowest first.
    pub slowest: Vec<SlowFrame>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SlowFrame {
    pub frame: u64,
    /// On the trace's clock.
    pub start_ns: u64,
    pub duration_ns: u64,
    /// By falling extra time.
    pub causes: Vec<Cause>,
}

/// Tasks of one name that had more self time in a frame than in the median frame.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Cause {
    #[serde(flatten)]
    pub name: Name,
    pub extra_ns: u64,
}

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
    pub values: BTreeMap<String, serde_json::Value>,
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
