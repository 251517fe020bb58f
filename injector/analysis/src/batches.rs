//! Cuts a thread's events into batches, in the same places on both readings of a trace.
//!
//! A task arrives at its end, after those under it. The survey notes the few that began before their batch.
//! With those, the attribution knows every task that is open during a batch once that batch has arrived.

use itt_trace::{Label, Task, Timestamp};

const EVENTS_PER_BATCH: u32 = 4096;

#[derive(Clone, Copy, Default)]
pub struct Batches {
    /// Of the current batch.
    pub start: Timestamp,
    latest: Timestamp,
    events: u32,
}

impl Batches {
    /// Counts an event, and says whether it completes the batch.
    #[inline]
    pub fn count(&mut self, time: Timestamp) -> bool {
        self.latest = self.latest.max(time);
        self.events += 1;
        let complete = self.events == EVENTS_PER_BATCH;
        if complete {
            (self.start, self.events) = (self.latest, 0);
        }
        complete
    }

    #[inline]
    pub fn holds_all_of(&self, task: &Task) -> bool {
        task.start >= self.start
    }
}

/// A task on its thread's stack.
#[derive(Clone, Copy)]
pub struct Extent {
    pub start: Timestamp,
    pub end: Timestamp,
    pub label: Label,
}

impl From<&Task<'_>> for Extent {
    #[inline]
    fn from(task: &Task) -> Extent {
        Extent { start: task.start, end: task.end, label: task.label }
    }
}
