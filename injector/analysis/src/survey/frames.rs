//! The frames of one name: their times, and where they lie.

use std::collections::BTreeMap;

use itt_trace::{Distribution, Ending, Frame, FrameType, Nanos, ThreadKey, Timestamp};

use super::top::Top;
use crate::{Bin, FramesReport, Name, Options, Split};

const SLOWEST_FRAMES: usize = 10;
/// Past this, every second frame is forgotten.
const MAX_LISTED: usize = 1 << 20;
/// The histogram's bins in each power of ten. The default limits for slow and fast are among the edges.
const BIN_EDGES: [u64; 11] = [100, 125, 160, 200, 250, 320, 400, 500, 640, 800, 1000];

#[derive(Clone, Copy)]
pub struct FrameEntry {
    pub number: u64,
    pub start: Timestamp,
    pub end: Timestamp,
    pub thread: ThreadKey,
    pub frame_type: FrameType,
}

impl FrameEntry {
    pub fn duration(&self) -> Nanos {
        self.end.since(self.start)
    }
}

#[derive(Default)]
pub struct FrameStats {
    /// One frame in every [`stride`](Self::stride), in order of arrival.
    pub listed: Vec<FrameEntry>,
    /// Of the frames asked for.
    pub slowest: Top<FrameEntry, SLOWEST_FRAMES>,
    halvings: u32,
    durations: Distribution,
    total_ns: u64,
    split: Split,
    bins: BTreeMap<(u64, u64), Split>,
    unwound: u64,
    unfinished: u64,
}

impl FrameStats {
    pub fn add(&mut self, frame: &Frame, options: &Options) {
        let Frame { number, start, end, thread, .. } = *frame;
        let (duration, frame_type) = (frame.duration(), options.thresholds.classify(frame));
        let entry = FrameEntry { number, start, end, thread, frame_type };
        self.list(entry);
        if options.frame.is_none_or(|wanted| wanted == number)
            && options.frame_type.is_none_or(|wanted| wanted == frame_type)
        {
            self.slowest.offer(duration.0, || entry);
        }
        self.durations.add(duration);
        self.total_ns = self.total_ns.saturating_add(duration.0);
        self.split.add(frame_type);
        self.bins.entry(bin_of(duration.0)).or_default().add(frame_type);
        self.unwound += u64::from(frame.ending == Ending::Unwound);
        self.unfinished += u64::from(frame.ending == Ending::Unfinished);
    }

    pub fn stride(&self) -> u64 {
        1 << self.halvings
    }

    fn list(&mut self, entry: FrameEntry) {
        if !self.durations.count().is_multiple_of(self.stride()) {
            return;
        }
        if self.listed.len() == MAX_LISTED {
            let mut keep = false;
            self.listed.retain(|_| {
                keep = !keep;
                keep
            });
            self.halvings += 1;
        }
        self.listed.push(entry);
    }

    /// The figures, with no frame explained yet.
    pub fn report(&self, name: Name) -> FramesReport {
        let (durations, count) = (&self.durations, self.durations.count());
        let rate = |frames: u64, nanoseconds: u64| frames as f64 * 1e9 / nanoseconds.max(1) as f64;
        let low = |one_in| rate(1, durations.mean_of_largest(count.div_ceil(one_in)).0);
        FramesReport {
            name,
            count,
            split: self.split,
            total_ns: self.total_ns,
            fps: rate(count, self.total_ns),
            low_1_percent_fps: low(100),
            low_0_1_percent_fps: low(1000),
            p50_ns: durations.percentile(50).0,
            p90_ns: durations.percentile(90).0,
            p99_ns: durations.percentile(99).0,
            p999_ns: durations.per_mille(999).0,
            max_ns: durations.max().0,
            unwound: self.unwound,
            unfinished: self.unfinished,
            histogram: self
                .bins
                .iter()
                .map(|(&(from_ns, to_ns), &split)| Bin { from_ns, to_ns, split })
                .collect(),
            verdict: String::new(),
            slowest: Vec::new(),
            breakdown: None,
        }
    }
}

fn bin_of(nanoseconds: u64) -> (u64, u64) {
    if nanoseconds < BIN_EDGES[0] {
        return (0, BIN_EDGES[0]);
    }
    let scale = 10u64.pow((nanoseconds / BIN_EDGES[0]).ilog10());
    let above = BIN_EDGES.partition_point(|&edge| edge <= nanoseconds / scale);
    (BIN_EDGES[above - 1] * scale, BIN_EDGES[above].saturating_mul(scale))
}
