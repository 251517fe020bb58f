//! The frames of one name: their times, and why the slowest were slow.

use std::cmp::Reverse;

use itt_trace::{Distribution, Ending, Frame, FrameType, Label, Nanos, Timestamp};
use rustc_hash::FxHashMap;

use super::recent_work::Work;
use crate::{Cause, FramesReport, Name, SlowFrame};

const SLOWEST_FRAMES: usize = 10;
const MAX_CAUSES: usize = 10;

#[derive(Default)]
pub struct FrameStats {
    durations: Distribution,
    total_ns: u64,
    slow: u64,
    good: u64,
    fast: u64,
    unwound: u64,
    unfinished: u64,
    /// For each task, its self time in every frame that had it.
    work_per_frame: FxHashMap<Label, Distribution>,
    /// Slowest first.
    slowest: Vec<Candidate>,
}

struct Candidate {
    number: u64,
    start: Timestamp,
    duration: Nanos,
    work: Vec<Work>,
}

impl FrameStats {
    pub fn add(&mut self, frame: &Frame, work: &[Work]) {
        let duration = frame.duration();
        self.durations.add(duration);
        self.total_ns = self.total_ns.saturating_add(duration.0);
        match frame.frame_type {
            FrameType::Slow => self.slow += 1,
            FrameType::Good => self.good += 1,
            FrameType::Fast => self.fast += 1,
        }
        self.unwound += u64::from(frame.ending == Ending::Unwound);
        self.unfinished += u64::from(frame.ending == Ending::Unfinished);
        for work in work {
            self.work_per_frame.entry(work.label).or_default().add(work.self_time);
        }
        let rank = self.slowest.partition_point(|slower| slower.duration >= duration);
        if rank < SLOWEST_FRAMES {
            self.slowest.truncate(SLOWEST_FRAMES - 1);
            self.slowest.insert(
                rank,
                Candidate { number: frame.number, start: frame.start, duration, work: work.to_vec() },
            );
        }
    }

    pub fn into_report(self, name: Name, name_of: impl Fn(Label) -> Name) -> FramesReport {
        let slowest = self.slowest.iter().map(|frame| SlowFrame {
            frame: frame.number,
            start_ns: frame.start.0,
            duration_ns: frame.duration.0,
            causes: self.causes(frame, &name_of),
        });
        FramesReport {
            name,
            count: self.durations.count(),
            slow: self.slow,
            good: self.good,
            fast: self.fast,
            total_ns: self.total_ns,
            p50_ns: self.durations.percentile(50).0,
            p99_ns: self.durations.percentile(99).0,
            max_ns: self.durations.max().0,
            unwound: self.unwound,
            unfinished: self.unfinished,
            slowest: slowest.collect(),
        }
    }

    fn causes(&self, frame: &Candidate, name_of: impl Fn(Label) -> Name) -> Vec<Cause> {
        let extra_time = |work: &Work| {
            let typical = self.median_work(work.label).0;
            // The median is only known to 1%, so less than that is no evidence.
            let extra = work.self_time.0.checked_sub(typical).filter(|&extra| extra > typical / 100)?;
            Some((Reverse(extra), work.label))
        };
        let mut causes: Vec<_> = frame.work.iter().filter_map(extra_time).collect();
        causes.sort_unstable();
        causes.truncate(MAX_CAUSES);
        causes
            .into_iter()
            .map(|(Reverse(extra_ns), label)| Cause { name: name_of(label), extra_ns })
            .collect()
    }

    /// The task's median self time over all frames, those without it included.
    fn median_work(&self, label: Label) -> Nanos {
        let Some(work) = self.work_per_frame.get(&label) else { return Nanos(0) };
        let frames = self.durations.count();
        match frames.div_ceil(2).saturating_sub(frames - work.count()) {
            0 => Nanos(0),
            rank => work.ranked(rank),
        }
    }
}
