//! The sink behind `report`.

mod frames;
mod gaps;
mod recent_work;
mod scopes;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itt_trace::{
    Completeness, Counter, Frame, Gap, Histogram, Key, Label, Marker, Number, Placement, ProcessKey, RunInfo,
    Sink, Task, TaskStats, ThreadKey, Timestamp,
};

use self::frames::FrameStats;
use self::gaps::Gaps;
use self::recent_work::RecentWork;
use self::scopes::Scopes;
use crate::{Count, CounterReport, FunctionReport, HistogramReport, Intervals, Name, Report};

#[derive(Default)]
pub struct Analysis {
    run: RunInfo,
    span: Span,
    names: Vec<Name>,
    tasks: Vec<TaskStats>,
    recent_work: RecentWork,
    frames: BTreeMap<Label, FrameStats>,
    histograms: BTreeMap<Label, Histogram>,
    counters: BTreeMap<Label, CounterStats>,
    markers: BTreeMap<Label, u64>,
    unmatched_ends: BTreeMap<Label, u64>,
    scopes: Scopes,
    paused: Intervals,
    stalls: Intervals,
    gaps: Gaps,
}

impl Analysis {
    pub fn into_report(self, completeness: Completeness) -> Report {
        let name = |label: Label| {
            let unknown = || Name { name: format!("#{}", label.0), domain: String::new() };
            self.names.get(label.0 as usize).cloned().unwrap_or_else(unknown)
        };
        let counts = |counts: BTreeMap<Label, u64>| {
            counts.into_iter().map(|(label, count)| Count { name: name(label), count }).collect()
        };
        let histograms = self.histograms.into_iter().map(|(label, histogram)| {
            let (x, y) = histogram.into_points().into_iter().unzip();
            HistogramReport { name: name(label), x, y }
        });
        let called = self.names.iter().zip(&self.tasks).filter(|(_, stats)| stats.calls() > 0);
        let mut functions: Vec<_> = called.map(|(name, stats)| function_report(name, stats)).collect();
        functions.sort_by_key(|function| Reverse(function.self_ns));
        Report {
            tool_version: self.run.tool_version,
            command: self.run.command,
            cut_short: completeness == Completeness::CutShort,
            duration_ns: self.span.last.since(self.span.first).0,
            processes: self.scopes.process_count(),
            threads: self.scopes.thread_count(),
            functions,
            frames: self
                .frames
                .into_iter()
                .map(|(label, stats)| stats.into_report(name(label), name))
                .collect(),
            histograms: histograms.collect(),
            counters: self
                .counters
                .into_iter()
                .map(|(label, stats)| stats.into_report(name(label)))
                .collect(),
            markers: counts(self.markers),
            metadata: self.scopes.into_metadata(),
            unmatched_ends: counts(self.unmatched_ends),
            paused: self.paused,
            stalls: self.stalls,
            skipped: self.gaps.skipped.into_iter().collect(),
            untraced: self.gaps.untraced,
            lost_events: self.gaps.lost_events,
            loss_reasons: self.gaps.loss_reasons.into_iter().collect(),
        }
    }
}

#[deny(clippy::missing_trait_methods)]
impl Sink for Analysis {
    fn begin(&mut self, run: &RunInfo) {
        self.run = run.clone();
    }

    fn process(&mut self, process: ProcessKey, pid: u32, _name: &str) {
        self.scopes.add_process(process, pid);
    }

    fn thread(&mut self, thread: ThreadKey, _process: ProcessKey, tid: u32, _name: &str) {
        self.scopes.add_thread(thread, tid);
        self.recent_work.add_thread(thread);
    }

    fn thread_ended(&mut self, thread: ThreadKey) {
        self.scopes.remove_thread(thread);
        self.recent_work.remove_thread(thread);
    }

    fn label(&mut self, _label: Label, name: &str, domain: &str) {
        self.names.push(Name { name: name.into(), domain: domain.into() });
        self.tasks.push(TaskStats::default());
        self.recent_work.add_label();
    }

    fn key(&mut self, _key: Key, name: &str) {
        self.scopes.add_key(name);
    }

    #[inline]
    fn task(&mut self, task: &Task) {
        let Some(stats) = self.tasks.get_mut(task.label.0 as usize) else { return };
        stats.add(task);
        self.span.include(task.start, task.end);
        // Tasks on lanes may be suspended or elsewhere, so their time is not their thread's.
        if task.placement == Placement::Thread {
            self.recent_work.add(task);
        }
    }

    fn hidden_tasks(&mut self, label: Label, hidden: &TaskStats) {
        if let Some(stats) = self.tasks.get_mut(label.0 as usize) {
            stats.merge(hidden);
        }
    }

    fn frame(&mut self, frame: &Frame) {
        self.span.include(frame.start, frame.end);
        self.frames.entry(frame.label).or_default().add(frame, self.recent_work.inside(frame));
    }

    fn marker(&mut self, marker: &Marker) {
        self.span.include(marker.time, marker.time);
        *self.markers.entry(marker.label).or_default() += 1;
    }

    fn metadata(&mut self, metadata: &Marker) {
        self.scopes.add_metadata(metadata);
    }

    fn counter(&mut self, counter: &Counter) {
        self.span.include(counter.time, counter.time);
        self.counters.entry(counter.label).or_insert_with(|| CounterStats::new(counter)).add(counter);
    }

    fn histogram(&mut self, label: Label, points: &[(Number, Number)]) {
        self.histograms.entry(label).or_default().add(points);
    }

    fn unmatched_ends(&mut self, label: Label, count: u64) {
        let total = self.unmatched_ends.entry(label).or_default();
        *total = total.saturating_add(count);
    }

    fn paused(&mut self, start: Timestamp, end: Timestamp) {
        self.paused.add(start, end);
    }

    fn stall(&mut self, _thread: ThreadKey, start: Timestamp, end: Timestamp) {
        self.stalls.add(start, end);
    }

    fn gap(&mut self, gap: &Gap) {
        self.gaps.add(gap);
    }
}

fn function_report(name: &Name, stats: &TaskStats) -> FunctionReport {
    FunctionReport {
        name: name.clone(),
        calls: stats.calls(),
        total_ns: stats.total_ns,
        self_ns: stats.self_ns,
        p50_ns: stats.durations.percentile(50).0,
        p99_ns: stats.durations.percentile(99).0,
        max_ns: stats.durations.max().0,
        slow: stats.slow,
        unwound: stats.unwound,
        unfinished: stats.unfinished,
        tail_calls: stats.tail_calls,
    }
}

impl Intervals {
    pub(crate) fn add(&mut self, start: Timestamp, end: Timestamp) {
        self.count += 1;
        self.total_ns = self.total_ns.saturating_add(end.since(start).0);
    }
}

struct Span {
    first: Timestamp,
    last: Timestamp,
}

impl Default for Span {
    fn default() -> Span {
        Span { first: Timestamp(u64::MAX), last: Timestamp(0) }
    }
}

impl Span {
    #[inline]
    fn include(&mut self, start: Timestamp, end: Timestamp) {
        self.first = self.first.min(start);
        self.last = self.last.max(end);
    }
}

struct CounterStats {
    updates: u64,
    min: Number,
    max: Number,
    last: Counter,
}

impl CounterStats {
    fn new(first: &Counter) -> CounterStats {
        CounterStats { updates: 0, min: first.value, max: first.value, last: *first }
    }

    fn add(&mut self, counter: &Counter) {
        self.updates += 1;
        self.min = self.min.min(counter.value);
        self.max = self.max.max(counter.value);
        if counter.time >= self.last.time {
            self.last = *counter;
        }
    }

    fn into_report(self, name: Name) -> CounterReport {
        CounterReport { name, updates: self.updates, min: self.min, max: self.max, last: self.last.value }
    }
}
