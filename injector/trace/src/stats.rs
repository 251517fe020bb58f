//! Sums over events. They live here because a trace stores them in place of events that it leaves out.

mod distribution;
mod histogram;

use serde::{Deserialize, Serialize};

pub use distribution::Distribution;
pub use histogram::Histogram;

use crate::{Ending, Task};

/// The sum of any number of tasks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskStats {
    /// Counts recursion once.
    pub total_ns: u64,
    pub self_ns: u64,
    pub slow: u64,
    pub unwound: u64,
    pub unfinished: u64,
    pub tail_calls: u64,
    pub durations: Distribution,
}

impl TaskStats {
    #[inline]
    pub fn add(&mut self, task: &Task) {
        let duration = task.duration();
        self.total_ns = self.total_ns.saturating_add(if task.recursive { 0 } else { duration.0 });
        self.self_ns = self.self_ns.saturating_add(task.self_time().0);
        self.durations.add(duration);
        if task.slow || task.ending != Ending::Returned {
            self.count_unusual(task);
        }
    }

    #[cold]
    fn count_unusual(&mut self, task: &Task) {
        self.slow = self.slow.saturating_add(task.slow.into());
        let count = match task.ending {
            Ending::Returned => return,
            Ending::Unwound => &mut self.unwound,
            Ending::Unfinished => &mut self.unfinished,
            Ending::TailCall => &mut self.tail_calls,
        };
        *count = count.saturating_add(1);
    }

    pub fn merge(&mut self, other: &TaskStats) {
        self.total_ns = self.total_ns.saturating_add(other.total_ns);
        self.self_ns = self.self_ns.saturating_add(other.self_ns);
        self.slow = self.slow.saturating_add(other.slow);
        self.unwound = self.unwound.saturating_add(other.unwound);
        self.unfinished = self.unfinished.saturating_add(other.unfinished);
        self.tail_calls = self.tail_calls.saturating_add(other.tail_calls);
        self.durations.merge(&other.durations);
    }

    pub fn calls(&self) -> u64 {
        self.durations.count()
    }
}
