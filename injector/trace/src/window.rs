//! A part of a recording.

use rustc_hash::FxHashMap;

use crate::{
    Counter, Frame, FunctionKey, Gap, Key, Label, Marker, Number, ProcessKey, RunInfo, Sample, Sink, Task,
    TaskStats, ThreadKey, Timestamp,
};

/// From `start` up to but not including `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub start: Timestamp,
    pub end: Timestamp,
}

impl Interval {
    pub const ALL: Interval = Interval { start: Timestamp(0), end: Timestamp(u64::MAX) };

    #[inline]
    fn touches(self, start: Timestamp, end: Timestamp) -> bool {
        start < self.end && (end > self.start || start >= self.start)
    }
}

/// Passes on the events that touch an interval, each of them whole, with the metadata and counter values that
/// hold at its start. Sums have no time, so only a window on [`Interval::ALL`] keeps them.
pub struct Window<S> {
    sink: S,
    interval: Interval,
    /// The last value of each counter before the interval.
    counters: FxHashMap<(ProcessKey, Label), Counter>,
}

impl<S: Sink> Window<S> {
    pub fn new(sink: S, interval: Interval) -> Window<S> {
        Window { sink, interval, counters: FxHashMap::default() }
    }

    pub fn finish(mut self) -> S {
        for counter in self.counters.into_values() {
            self.sink.counter(&Counter { time: self.interval.start, ..counter });
        }
        self.sink
    }
}

/// Passes on each method's calls, if the condition after it holds.
macro_rules! pass_on {
    ($window:ident; $($method:ident($($argument:ident: $type:ty),*) $(if $condition:expr)?;)*) => {$(
        #[inline]
        fn $method(&mut $window, $($argument: $type),*) {
            $(if !$condition {
                return;
            })?
            $window.sink.$method($($argument),*);
        }
    )*};
}

#[deny(clippy::missing_trait_methods)]
impl<S: Sink> Sink for Window<S> {
    pass_on! {
        self;
        begin(run: &RunInfo);
        process(process: ProcessKey, pid: u32, name: &str);
        thread(thread: ThreadKey, process: ProcessKey, tid: u32, name: &str);
        thread_ended(thread: ThreadKey);
        label(label: Label, name: &str, domain: &str);
        key(key: Key, name: &str);
        function(function: FunctionKey, name: &str, module: &str, in_program: bool);
        gap(gap: &Gap);
        task(task: &Task) if self.interval.touches(task.start, task.end);
        frame(frame: &Frame) if self.interval.touches(frame.start, frame.end);
        sample(sample: &Sample) if self.interval.touches(sample.start(), sample.time);
        marker(marker: &Marker) if self.interval.touches(marker.time, marker.time);
        paused(start: Timestamp, end: Timestamp) if self.interval.touches(start, end);
        stall(thread: ThreadKey, start: Timestamp, end: Timestamp) if self.interval.touches(start, end);
        hidden_tasks(label: Label, stats: &TaskStats) if self.interval == Interval::ALL;
        histogram(label: Label, points: &[(Number, Number)]) if self.interval == Interval::ALL;
        unmatched_ends(label: Label, count: u64) if self.interval == Interval::ALL;
    }

    fn metadata(&mut self, metadata: &Marker) {
        if metadata.time < self.interval.end {
            self.sink.metadata(&Marker { time: metadata.time.max(self.interval.start), ..*metadata });
        }
    }

    fn counter(&mut self, counter: &Counter) {
        let key = (counter.process, counter.label);
        if counter.time < self.interval.start {
            self.counters.insert(key, *counter);
        } else if counter.time < self.interval.end {
            if let Some(before) = self.counters.remove(&key) {
                self.sink.counter(&Counter { time: self.interval.start, ..before });
            }
            self.sink.counter(counter);
        }
    }
}
