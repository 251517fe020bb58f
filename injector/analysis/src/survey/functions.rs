//! The tasks of one name.

use itt_trace::{Task, TaskStats};

use super::top::Top;
use crate::names::Names;
use crate::{Call, FunctionReport, Name};

const SLOWEST_CALLS: usize = 10;
/// A function is distorted when hooks take one part in this many of its total time.
const DISTORTION: u64 = 10;

#[derive(Default)]
pub struct FunctionStats {
    sums: TaskStats,
    hidden: u64,
    children: u64,
    slowest: Top<Call, SLOWEST_CALLS>,
}

impl FunctionStats {
    #[inline]
    pub fn add(&mut self, task: &Task, children: u64, names: &Names) {
        self.sums.add(task);
        self.children += children;
        self.slowest.offer(task.duration().0, || names.call(task));
    }

    pub fn add_hidden(&mut self, hidden: &TaskStats) {
        self.sums.merge(hidden);
        self.hidden = self.hidden.saturating_add(hidden.calls());
    }

    pub fn calls(&self) -> u64 {
        self.sums.calls()
    }

    pub fn on_timeline(&self) -> u64 {
        self.calls().saturating_sub(self.hidden)
    }

    pub fn into_report(self, name: Name, hook_cost_ns: u64) -> FunctionReport {
        let FunctionStats { sums, children, slowest, .. } = self;
        // Half of a hook's cost falls between its two clock reads, and half in the caller.
        let hook_ns =
            (sums.calls().saturating_add(children).saturating_mul(hook_cost_ns) / 2).min(sums.self_ns);
        FunctionReport {
            name,
            calls: sums.calls(),
            total_ns: sums.total_ns,
            self_ns: sums.self_ns,
            p50_ns: sums.durations.percentile(50).0,
            p90_ns: sums.durations.percentile(90).0,
            p99_ns: sums.durations.percentile(99).0,
            max_ns: sums.durations.max().0,
            slow: sums.slow,
            unwound: sums.unwound,
            unfinished: sums.unfinished,
            tail_calls: sums.tail_calls,
            hook_ns,
            distorted: hook_ns > sums.total_ns / DISTORTION,
            slowest: slowest.iter().cloned().collect(),
        }
    }
}
