//! Compares the times of two traces, and tells real changes from noise.

mod series;

use std::collections::BTreeMap;

use itt_trace::{Frame, Label, Sink, Task, TaskStats};
use serde::Serialize;

use self::series::{Figure, Series};
use crate::{Error, Name, Source};

/// Whole runs differ by this much with the machine's clock rate, caches and memory layout.
const LEAST_CHANGE: f64 = 0.03;
const LEAST_CHANGE_NS: u64 = 20;
/// With fewer parts than this, their spread says little about noise.
const FEW_PARTS: usize = 5;
const LEAST_CHANGE_OF_FEW: f64 = 0.2;
/// Summed over all calls, a change matters from this much, or from a hundredth of all recorded time.
const MATERIAL_NS: u64 = 1_000_000;

#[derive(Debug, Serialize)]
pub struct Comparison {
    /// Slower figures first, then faster ones, each by falling effect on the total time.
    pub changes: Vec<Change>,
    pub removed: Vec<Name>,
    pub added: Vec<Name>,
}

#[derive(Debug, Serialize)]
pub struct Change {
    #[serde(flatten)]
    pub name: Name,
    /// `function` or `frame`.
    pub kind: &'static str,
    /// `median`, `mean` or `p99`, of the time of one call or frame.
    pub figure: &'static str,
    pub old_count: u64,
    pub new_count: u64,
    pub old_ns: u64,
    pub new_ns: u64,
    pub percent: f64,
    pub verdict: Verdict,
    /// The change in the typical part of the run, which no short disturbance moves.
    #[serde(skip)]
    steady_percent: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Slower,
    Faster,
    Noise,
}

/// The times of one trace's calls and frames.
#[derive(Default)]
pub struct Timings {
    labels: Vec<Timed>,
    self_ns: u64,
}

struct Timed {
    name: Name,
    calls: Series,
    frames: Series,
}

impl Timings {
    pub fn of(source: &(impl Source + ?Sized)) -> Result<Timings, Error> {
        let mut timings = Timings::default();
        source.replay(&mut timings)?;
        Ok(timings)
    }

    fn by_name(&self) -> BTreeMap<(&'static str, &Name), &Series> {
        let both = self.labels.iter().flat_map(|Timed { name, calls, frames }| {
            [(("function", name), calls), (("frame", name), frames)]
        });
        both.filter(|(_, series)| !series.is_empty()).collect()
    }
}

impl Sink for Timings {
    fn label(&mut self, _label: Label, name: &str, domain: &str) {
        let name = Name { name: name.into(), domain: domain.into() };
        self.labels.push(Timed { name, calls: Series::default(), frames: Series::default() });
    }

    #[inline]
    fn task(&mut self, task: &Task) {
        self.labels[task.label.0 as usize].calls.add(task.duration());
        self.self_ns = self.self_ns.saturating_add(task.self_time().0);
    }

    fn hidden_tasks(&mut self, label: Label, stats: &TaskStats) {
        self.labels[label.0 as usize].calls.add_sum(stats);
        self.self_ns = self.self_ns.saturating_add(stats.self_ns);
    }

    fn frame(&mut self, frame: &Frame) {
        self.labels[frame.label.0 as usize].frames.add(frame.duration());
    }
}

impl Comparison {
    pub fn new(old: &Timings, new: &Timings) -> Comparison {
        let material_ns = MATERIAL_NS.min(old.self_ns / 100);
        let (old, new) = (old.by_name(), new.by_name());
        let mut changes = Vec::new();
        for (&(kind, name), old) in &old {
            let Some(new) = new.get(&(kind, name)) else { continue };
            let tail = (kind == "frame").then_some(Figure::P99);
            for figure in [Figure::Median, Figure::Mean].into_iter().chain(tail) {
                changes.push(Change::new(kind, name, figure, [old, new], material_ns));
            }
        }
        changes.sort_by_key(|change| (change.verdict, std::cmp::Reverse(change.effect_ns())));
        let only_in = |these: &BTreeMap<_, _>, those: &BTreeMap<_, _>| {
            these.keys().filter(|key| !those.contains_key(*key)).map(|&(_, name)| Name::clone(name)).collect()
        };
        Comparison { changes, removed: only_in(&old, &new), added: only_in(&new, &old) }
    }

    /// The figures that really grew by more than `percent`.
    pub fn regressions(&self, percent: f64) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(move |change| {
            change.verdict == Verdict::Slower && change.percent.min(change.steady_percent) > percent
        })
    }
}

impl Change {
    fn new(
        kind: &'static str,
        name: &Name,
        figure: Figure,
        series: [&Series; 2],
        material_ns: u64,
    ) -> Change {
        let [old, new] = series.map(|series| series.estimate(figure));
        let percent = |old: u64, new: u64| (new as f64 - old as f64) / old.max(1) as f64 * 100.0;
        let mut change = Change {
            name: name.clone(),
            kind,
            figure: figure.name(),
            old_count: old.count,
            new_count: new.count,
            old_ns: old.whole,
            new_ns: new.whole,
            percent: percent(old.whole, new.whole),
            verdict: Verdict::Noise,
            steady_percent: percent(old.quartile(2), new.quartile(2)),
        };
        let (verdict, low, high) =
            if new.whole > old.whole { (Verdict::Slower, old, new) } else { (Verdict::Faster, new, old) };
        let exceeds = |high: u64, low: u64, least: f64| {
            high.saturating_sub(low) >= LEAST_CHANGE_NS && high as f64 > low as f64 * (1.0 + least)
        };
        let is_apart = if low.parts.len().min(high.parts.len()) < FEW_PARTS {
            exceeds(high.quartile(0), low.quartile(4), LEAST_CHANGE_OF_FEW)
                && change.effect_ns() >= MATERIAL_NS
        } else {
            exceeds(high.quartile(1), low.quartile(3), LEAST_CHANGE) && change.effect_ns() >= material_ns
        };
        if is_apart {
            change.verdict = verdict;
        }
        change
    }

    fn effect_ns(&self) -> u64 {
        let affected =
            if self.figure == Figure::P99.name() { self.new_count.div_ceil(100) } else { self.new_count };
        self.new_ns.abs_diff(self.old_ns).saturating_mul(affected)
    }
}
