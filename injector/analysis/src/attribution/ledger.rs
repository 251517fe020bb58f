//! The time that each call stack spent in each target.

use itt_trace::{Arg, Label, Placement, Task, ThreadKey, Timestamp};
use rustc_hash::FxHashMap;

use super::stacks::{Node, Stacks};
use super::targets::{Target, Targets};
use crate::names::Names;
use crate::survey::top::Top;
use crate::{Call, Values};

const CALLS_PER_CAUSE: usize = 3;
/// In a single frame, stacks past this many lose their callers.
const MAX_STACKS_PER_FRAME: usize = 2048;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ProfileId(pub u32);

/// Where work ran, as seen from a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    OwnThread,
    Thread(ThreadKey),
    /// A paired task, or one on a fiber. Its time is not that of any one thread.
    Lane,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Spot {
    pub place: Place,
    pub tasks: Node,
    /// A sampled stack, or nothing for the measured self time of the tasks.
    pub sampled: Option<Node>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// One frame, to compare others with.
    Baseline,
    /// One frame, to be explained.
    Explanation,
    /// Any number of frames, or the whole run.
    Sum,
}

pub struct Profile {
    purpose: Purpose,
    pub times: FxHashMap<Spot, u64>,
    /// Those with values that were longest in the frame.
    pub calls: FxHashMap<(Place, Label), Top<Call, CALLS_PER_CAUSE>>,
    /// Of the frame itself.
    pub values: Values,
}

impl Profile {
    fn add(&mut self, mut spot: Spot, nanoseconds: u64, stacks: &mut Stacks, names: &Names) {
        let is_full = match self.purpose {
            Purpose::Baseline => true,
            Purpose::Explanation => self.times.len() >= MAX_STACKS_PER_FRAME,
            Purpose::Sum => false,
        };
        if is_full && !self.times.contains_key(&spot) {
            spot.tasks = stacks.shortened(spot.tasks, names);
            spot.sampled = spot.sampled.map(|node| stacks.shortened(node, names));
        }
        let time = self.times.entry(spot).or_default();
        *time = time.saturating_add(nanoseconds);
    }
}

pub struct Ledger<'a> {
    pub names: &'a Names,
    pub stacks: Stacks,
    pub targets: Targets,
    profiles: Vec<Profile>,
    stretch: Stretch,
}

/// A stretch of one thread's time in which no target starts or ends. Its tasks are summed without hashing.
#[derive(Default)]
struct Stretch {
    end: Timestamp,
    targets: Vec<Target>,
    times: Vec<u64>,
    touched: Vec<Node>,
}

impl<'a> Ledger<'a> {
    /// A [`ProfileId`] is an index into `purposes`.
    pub fn new(names: &'a Names, purposes: &[Purpose], targets: Vec<Target>) -> Ledger<'a> {
        let profile = |&purpose| {
            let (times, calls, values) = Default::default();
            Profile { purpose, times, calls, values }
        };
        let (stacks, stretch) = Default::default();
        Ledger {
            names,
            stacks,
            stretch,
            targets: Targets::new(targets),
            profiles: purposes.iter().map(profile).collect(),
        }
    }

    pub fn profile(&self, id: ProfileId) -> &Profile {
        &self.profiles[id.0 as usize]
    }

    /// Times must rise, and the thread stay the same, until [`end_stretch`](Self::end_stretch).
    #[inline]
    pub fn charge_tasks(&mut self, thread: ThreadKey, tasks: Node, mut start: Timestamp, end: Timestamp) {
        while start < end {
            if start >= self.stretch.end {
                self.start_stretch(thread, start);
            }
            let stretch = &mut self.stretch;
            let until = end.min(stretch.end);
            if stretch.times.len() <= tasks.index() {
                stretch.times.resize(tasks.index() + 1, 0);
            }
            let time = &mut stretch.times[tasks.index()];
            if *time == 0 {
                stretch.touched.push(tasks);
            }
            *time += until.since(start).0;
            start = until;
        }
    }

    #[cold]
    fn start_stretch(&mut self, thread: ThreadKey, start: Timestamp) {
        self.end_stretch(thread);
        self.stretch.end = Timestamp(u64::MAX);
        for next in self.targets.after(start).filter_map(<[Target]>::first) {
            let has_begun = next.start <= start;
            self.stretch.targets.extend(has_begun.then_some(next));
            self.stretch.end = self.stretch.end.min(if has_begun { next.end } else { next.start });
        }
    }

    pub fn end_stretch(&mut self, thread: ThreadKey) {
        let Stretch { end, targets, times, touched } = &mut self.stretch;
        for tasks in touched.drain(..) {
            let time = std::mem::take(&mut times[tasks.index()]);
            for target in &*targets {
                let spot = Spot { place: place(target, thread), tasks, sampled: None };
                self.profiles[target.profile.0 as usize].add(spot, time, &mut self.stacks, self.names);
            }
        }
        targets.clear();
        *end = Timestamp(0);
    }

    pub fn charge_sample(
        &mut self,
        thread: ThreadKey,
        tasks: Node,
        stack: Node,
        start: Timestamp,
        end: Timestamp,
    ) {
        for target in self.targets.overlapping(start, end) {
            let spot = Spot { place: place(target, thread), tasks, sampled: Some(stack) };
            let profile = &mut self.profiles[target.profile.0 as usize];
            profile.add(spot, target.overlap(start, end), &mut self.stacks, self.names);
        }
    }

    /// Nothing says when such a task's children ran, so its self time is spread evenly.
    pub fn charge_lane(&mut self, task: &Task) {
        let tasks = self.stacks.task(Node::ROOT, 0, task.label);
        for target in self.targets.overlapping(task.start, task.end) {
            let time = u128::from(target.overlap(task.start, task.end)) * u128::from(task.self_time().0)
                / u128::from(task.duration().0.max(1));
            let spot = Spot { place: Place::Lane, tasks, sampled: None };
            self.profiles[target.profile.0 as usize].add(spot, time as u64, &mut self.stacks, self.names);
        }
    }

    pub fn note_call(&mut self, task: &Task) {
        for target in self.targets.overlapping(task.start, task.end) {
            let profile = &mut self.profiles[target.profile.0 as usize];
            if profile.purpose == Purpose::Explanation {
                let place = if task.placement == Placement::Thread {
                    place(target, task.thread)
                } else {
                    Place::Lane
                };
                let longest = profile.calls.entry((place, task.label)).or_default();
                longest.offer(target.overlap(task.start, task.end), || self.names.call(task));
            }
        }
    }

    pub fn note_values(&mut self, profile: ProfileId, args: &[Arg]) {
        self.profiles[profile.0 as usize].values = self.names.values(args);
    }
}

fn place(target: &Target, thread: ThreadKey) -> Place {
    if target.thread.is_none_or(|own| own == thread) { Place::OwnThread } else { Place::Thread(thread) }
}
