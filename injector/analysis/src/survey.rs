//! The first reading of a trace: sums over everything, and the places that the second is to look at.

mod counters;
pub mod frames;
mod functions;
mod gaps;
mod groups;
mod nesting;
mod samples;
mod scopes;
pub mod top;

use std::collections::BTreeMap;

use itt_trace::{
    Completeness, Counter, Frame, FunctionKey, Gap, Histogram, Key, Label, LiveThreads, Marker, Nanos,
    Number, Placement, ProcessKey, RunInfo, Sample, Sink, Task, TaskStats, ThreadKey, Timestamp,
};
use rustc_hash::FxHashMap;

use self::counters::CounterStats;
use self::frames::FrameStats;
use self::functions::FunctionStats;
use self::gaps::Gaps;
use self::groups::Groups;
use self::nesting::Nesting;
use self::samples::SampleStats;
use self::scopes::Scopes;
use crate::batches::{Batches, Extent};
use crate::names::{Names, SampledName};
use crate::{
    Count, Error, FramesReport, HistogramReport, HookCost, Intervals, Name, Options, Report, Source, Thread,
    viewer,
};

#[derive(Default)]
pub struct Survey {
    pub options: Options,
    pub names: Names,
    pub frames: BTreeMap<Label, FrameStats>,
    /// The tasks that began before their batch.
    pub long_tasks: FxHashMap<ThreadKey, Vec<Extent>>,
    cut_short: bool,
    run: RunInfo,
    span: Span,
    threads: LiveThreads<(Batches, Nesting)>,
    functions: Vec<FunctionStats>,
    samples: SampleStats,
    groups: Groups,
    histograms: BTreeMap<Label, Histogram>,
    counters: BTreeMap<Label, CounterStats>,
    markers: BTreeMap<Label, u64>,
    unmatched_ends: BTreeMap<Label, u64>,
    scopes: Scopes,
    paused: Intervals,
    stalls: Intervals,
    gaps: Gaps,
}

/// What is worth knowing about a trace before it is shown or converted.
pub struct Outline {
    /// Of the first event.
    pub start: Timestamp,
    pub end: Timestamp,
    /// The names of the captures.
    pub keys: Vec<String>,
    /// Advice, if the trace is too large for a viewer.
    pub size_note: Option<String>,
}

pub fn outline(source: &(impl Source + ?Sized)) -> Result<Outline, Error> {
    let survey = Survey::of(source, &Options::default())?;
    let (start, end, size_note) = (survey.span.start(), survey.span.last, survey.size_note());
    Ok(Outline { start, end, size_note, keys: survey.names.keys })
}

impl Survey {
    pub fn of(source: &(impl Source + ?Sized), options: &Options) -> Result<Survey, Error> {
        let mut survey = Survey { options: options.clone(), ..Survey::default() };
        survey.cut_short = source.replay(&mut survey)? == Completeness::CutShort;
        Ok(survey)
    }

    /// The time that a sample of a running thread usually stands for, if there are samples.
    pub fn sampling_period(&self) -> Option<Nanos> {
        self.samples.period()
    }

    fn size_note(&self) -> Option<String> {
        let names = self.names.labels.iter().map(|label| &*label.name);
        viewer::size_note(names.zip(self.functions.iter().map(FunctionStats::on_timeline)))
    }

    /// The report on the chosen domain, with no notes but that on the trace's size.
    pub fn into_report(self, frames: Vec<FramesReport>) -> Report {
        let notes = self.size_note().into_iter().collect();
        let (names, per_call_ns) = (&self.names, self.run.hook_cost_ns);
        let chosen = Chosen { names, options: &self.options };
        let calls = self.functions.iter().fold(0, |calls, stats| stats.calls().saturating_add(calls));
        let called = (0..).map(Label).zip(self.functions).filter(|(_, stats)| stats.calls() > 0);
        let mut functions = chosen.report(called, |name, stats| stats.into_report(name, per_call_ns));
        functions.sort_by_key(|function| std::cmp::Reverse(function.self_ns));
        let mut groups =
            chosen.report(self.groups.into_groups(), |name, group| group.into_report(name, names));
        groups.sort_by_key(|group| std::cmp::Reverse(group.total_ns));
        Report {
            tool_version: self.run.tool_version,
            command: self.run.command,
            cut_short: self.cut_short,
            start_ns: self.span.start().0,
            duration_ns: self.span.last.since(self.span.first).0,
            processes: self.scopes.process_count(),
            threads: names.threads.len() as u64,
            functions,
            frames,
            hooks: (per_call_ns > 0)
                .then(|| HookCost { per_call_ns, total_ns: per_call_ns.saturating_mul(calls) }),
            sampled: self.samples.into_report(names),
            groups,
            breakdown: None,
            histograms: chosen.report(self.histograms, |name, histogram| {
                let (x, y) = histogram.into_points().into_iter().unzip();
                HistogramReport { name, x, y }
            }),
            counters: chosen.report(self.counters, |name, stats| stats.into_report(name)),
            markers: chosen.report(self.markers, |name, count| Count { name, count }),
            metadata: self.scopes.into_metadata(),
            unmatched_ends: chosen.report(self.unmatched_ends, |name, count| Count { name, count }),
            paused: self.paused,
            stalls: self.stalls,
            skipped: self.gaps.skipped.into_iter().collect(),
            untraced: self.gaps.untraced,
            lost_events: self.gaps.lost_events,
            loss_reasons: self.gaps.loss_reasons.into_iter().collect(),
            notes,
        }
    }

    /// Returns the number of tasks directly under it.
    #[inline]
    fn nest(&mut self, task: &Task) -> u64 {
        let (is_long, children) =
            self.threads.get_mut(task.thread).map_or((true, 0), |(batches, nesting)| {
                let is_long = !batches.holds_all_of(task);
                batches.count(task.end);
                (is_long, nesting.add(task))
            });
        if is_long {
            self.long_tasks.entry(task.thread).or_default().push(task.into());
        }
        children
    }
}

/// The labels of the domain that was asked for.
struct Chosen<'a> {
    names: &'a Names,
    options: &'a Options,
}

impl Chosen<'_> {
    fn report<T, R>(
        &self,
        items: impl IntoIterator<Item = (Label, T)>,
        report: impl Fn(Name, T) -> R,
    ) -> Vec<R> {
        let named = items.into_iter().map(|(label, item)| (self.names.label(label), item));
        let chosen = named.filter(|(name, _)| self.options.selects_domain(&name.domain));
        chosen.map(|(name, item)| report(name.clone(), item)).collect()
    }
}

#[deny(clippy::missing_trait_methods)]
impl Sink for Survey {
    fn begin(&mut self, run: &RunInfo) {
        self.run = run.clone();
    }

    fn process(&mut self, process: ProcessKey, pid: u32, _name: &str) {
        self.scopes.add_process(process, pid);
    }

    fn thread(&mut self, thread: ThreadKey, _process: ProcessKey, tid: u32, name: &str) {
        self.names.threads.insert(thread, Thread { tid, name: name.into() });
        self.threads.introduce(thread, Default::default);
    }

    fn thread_ended(&mut self, thread: ThreadKey) {
        self.threads.remove(thread);
    }

    fn label(&mut self, _label: Label, name: &str, domain: &str) {
        self.names.labels.push(Name { name: name.into(), domain: domain.into() });
        self.functions.push(FunctionStats::default());
    }

    fn key(&mut self, key: Key, name: &str) {
        self.names.keys.push(name.into());
        if self.options.group_by.as_deref() == Some(name) {
            self.groups.key = Some(key);
        }
    }

    fn function(&mut self, _function: FunctionKey, name: &str, module: &str, in_program: bool) {
        self.names.functions.push(SampledName { name: name.into(), module: module.into(), in_program });
    }

    fn sample(&mut self, sample: &Sample) {
        self.span.include(sample.time, sample.time);
        self.samples.add(sample, &self.names);
        if let Some((batches, _)) = self.threads.get_mut(sample.thread) {
            batches.count(sample.time);
        }
    }

    #[inline]
    fn task(&mut self, task: &Task) {
        self.span.include(task.start, task.end);
        let children = if task.placement == Placement::Thread { self.nest(task) } else { 0 };
        self.functions[task.label.0 as usize].add(task, children, &self.names);
        if !task.args.is_empty() {
            self.groups.add(task.label, task.args, task.duration(), task.recursive);
        }
    }

    fn hidden_tasks(&mut self, label: Label, hidden: &TaskStats) {
        self.functions[label.0 as usize].add_hidden(hidden);
    }

    fn frame(&mut self, frame: &Frame) {
        self.span.include(frame.start, frame.end);
        self.frames.entry(frame.label).or_default().add(frame, &self.options);
        self.groups.add(frame.label, frame.args, frame.duration(), false);
    }

    fn marker(&mut self, marker: &Marker) {
        self.span.include(marker.time, marker.time);
        *self.markers.entry(marker.label).or_default() += 1;
    }

    fn metadata(&mut self, metadata: &Marker) {
        self.scopes.add_metadata(metadata, &self.names);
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

    fn start(&self) -> Timestamp {
        self.first.min(self.last)
    }
}
