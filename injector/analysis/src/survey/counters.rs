//! The range of a counter.

use itt_trace::{Counter, Number};

use crate::{CounterReport, Name};

pub struct CounterStats {
    updates: u64,
    min: Number,
    max: Number,
    last: Counter,
}

impl CounterStats {
    pub fn new(first: &Counter) -> CounterStats {
        CounterStats { updates: 0, min: first.value, max: first.value, last: *first }
    }

    pub fn add(&mut self, counter: &Counter) {
        self.updates += 1;
        self.min = self.min.min(counter.value);
        self.max = self.max.max(counter.value);
        if counter.time >= self.last.time {
            self.last = *counter;
        }
    }

    pub fn into_report(self, name: Name) -> CounterReport {
        CounterReport { name, updates: self.updates, min: self.min, max: self.max, last: self.last.value }
    }
}
