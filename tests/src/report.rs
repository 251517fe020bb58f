//! The documented keys of `itt-inject report --json`.

use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, Deserialize)]
pub struct Report {
    pub functions: Vec<Function>,
    pub frames: Vec<Frames>,
    #[serde(default)]
    pub histograms: Vec<Histogram>,
    pub skipped: Vec<Skipped>,
    pub lost_events: u64,
    #[serde(default)]
    pub cut_short: bool,
}

#[derive(Debug, Deserialize)]
pub struct Function {
    pub name: String,
    pub domain: String,
    pub calls: usize,
    pub total_ns: u64,
    pub self_ns: u64,
    pub p50_ns: u64,
    pub p99_ns: u64,
    pub max_ns: u64,
}

#[derive(Debug, Deserialize)]
pub struct Frames {
    pub name: String,
    pub domain: String,
    pub count: usize,
    pub slow: usize,
    pub good: usize,
    pub fast: usize,
    pub p50_ns: u64,
    pub p99_ns: u64,
    pub slowest: Vec<SlowFrame>,
}

#[derive(Debug, Deserialize)]
pub struct SlowFrame {
    pub frame: u64,
    pub duration_ns: u64,
}

#[derive(Debug, Deserialize)]
pub struct Histogram {
    pub name: String,
    pub domain: String,
    pub x: Value,
    pub y: Value,
}

#[derive(Debug, Deserialize)]
pub struct Skipped {
    pub function: String,
    pub reason: String,
}

impl Report {
    pub fn calls(&self, name: &str) -> usize {
        self.functions.iter().filter(|function| function.name == name).map(|function| function.calls).sum()
    }

    #[track_caller]
    pub fn function(&self, name: &str) -> &Function {
        let found = self.functions.iter().find(|function| function.name == name);
        found.unwrap_or_else(|| panic!("no function {name:?} in {self:#?}"))
    }

    #[track_caller]
    pub fn histogram(&self, name: &str) -> &Histogram {
        let found = self.histograms.iter().find(|histogram| histogram.name == name);
        found.unwrap_or_else(|| panic!("no histogram {name:?} in {self:#?}"))
    }

    pub fn refused(&self, function: &str) -> bool {
        self.skipped.iter().any(|skipped| skipped.function == function && !skipped.reason.is_empty())
    }
}
