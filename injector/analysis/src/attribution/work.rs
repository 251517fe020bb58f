//! A frame's time by who answers for it, and what is typical over many frames.

use std::collections::BTreeMap;

use itt_trace::{FunctionKey, Label, Nanos};
use rustc_hash::FxHashMap;

use super::ledger::{Ledger, Place, Profile, Spot};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Culprit {
    /// Not on the frame's thread.
    pub elsewhere: bool,
    /// The innermost task.
    pub task: Option<Label>,
    /// A sampled function in that task, or nothing for the task's measured self time.
    pub function: Option<FunctionKey>,
}

#[derive(Clone, Copy)]
pub struct Work {
    pub nanoseconds: u64,
    /// The stack that took the most of it, and how much.
    pub heaviest: (u64, Spot),
}

/// Other threads run side by side, so a culprit elsewhere has the time of the thread where it had most.
pub fn work_in(profile: &Profile, duration: Nanos, ledger: &Ledger) -> BTreeMap<Culprit, Work> {
    let mut by_place = BTreeMap::<(Culprit, Place), Work>::new();
    for (&spot, &time) in &profile.times {
        let blamed = |node| Some(ledger.names.blame(&ledger.stacks.functions(node))?.0);
        let function = spot.sampled.and_then(blamed);
        if function.is_some() != spot.sampled.is_some() {
            continue;
        }
        let task = ledger.stacks.tasks(spot.tasks).next();
        let culprit = Culprit { elsewhere: spot.place != Place::OwnThread, task, function };
        let work =
            by_place.entry((culprit, spot.place)).or_insert(Work { nanoseconds: 0, heaviest: (0, spot) });
        work.nanoseconds = work.nanoseconds.saturating_add(time).min(duration.0);
        work.heaviest = work.heaviest.max((time, spot));
    }
    let mut most = BTreeMap::new();
    for ((culprit, _), work) in by_place {
        let most = most.entry(culprit).or_insert(work);
        if work.nanoseconds > most.nanoseconds {
            *most = work;
        }
    }
    most
}

/// A typical frame: the median of each figure over some frames.
pub struct Baseline {
    pub duration: Nanos,
    work: FxHashMap<Culprit, Typical>,
}

#[derive(Clone, Copy, Default)]
pub struct Typical {
    pub nanoseconds: u64,
    /// The mean part of a frame that it fills.
    pub share: f64,
}

impl Baseline {
    pub fn new<'a>(frames: impl Iterator<Item = (Nanos, &'a Profile)>, ledger: &Ledger) -> Baseline {
        let mut durations = Vec::new();
        let mut seen = FxHashMap::<Culprit, (Vec<u64>, f64)>::default();
        for (duration, profile) in frames {
            durations.push(duration.0);
            for (culprit, work) in work_in(profile, duration, ledger) {
                let (times, shares) = seen.entry(culprit).or_default();
                times.push(work.nanoseconds);
                *shares += share(work.nanoseconds, duration);
            }
        }
        let count = durations.len();
        let work = seen.into_iter().map(|(culprit, (times, shares))| {
            (culprit, Typical { nanoseconds: median(times, count), share: shares / count as f64 })
        });
        Baseline { work: work.collect(), duration: Nanos(median(durations, count)) }
    }

    pub fn typical(&self, culprit: Culprit) -> Typical {
        self.work.get(&culprit).copied().unwrap_or_default()
    }
}

pub fn share(nanoseconds: u64, duration: Nanos) -> f64 {
    nanoseconds as f64 / duration.0.max(1) as f64
}

/// The lower median of `count` values, of which those not given are zero.
fn median(mut values: Vec<u64>, count: usize) -> u64 {
    values.sort_unstable_by(|a, b| b.cmp(a));
    values.get(count / 2).copied().unwrap_or(0)
}
