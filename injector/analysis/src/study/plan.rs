//! The intervals that a report needs profiles of.

use std::cmp::Reverse;

use itt_trace::{FrameType, Interval, Label};
use rustc_hash::FxHashMap;

use crate::Options;
use crate::attribution::ledger::{ProfileId, Purpose};
use crate::attribution::targets::Target;
use crate::survey::frames::{FrameEntry, FrameStats};

/// A typical frame is the median of this many.
const BASELINE_FRAMES: usize = 255;
/// The page explains the slowest frame in each of this many stretches, so that every peak of its chart has
/// an explanation.
const PAGE_STRETCHES: usize = 600;
/// It explains this many of the slowest too.
const PAGE_SLOWEST: usize = 200;

#[derive(Default)]
pub struct Plan {
    pub purposes: Vec<Purpose>,
    pub targets: Vec<Target>,
    /// By the label and number of the frame.
    pub explained: FxHashMap<(Label, u64), ProfileId>,
}

pub struct FramesPlan {
    pub label: Label,
    pub baseline: Vec<(FrameEntry, ProfileId)>,
    pub slowest: Vec<(FrameEntry, ProfileId)>,
    /// The further frames that the page explains.
    pub shown: Vec<(FrameEntry, ProfileId)>,
    pub types: Vec<(FrameType, Sum)>,
}

#[derive(Clone, Copy)]
pub struct Sum {
    pub profile: ProfileId,
    pub frames: u64,
}

impl Plan {
    /// A profile of all threads.
    pub fn add_interval(&mut self, Interval { start, end }: Interval) -> ProfileId {
        let profile = self.add_profile(Purpose::Sum, []);
        self.targets.push(Target { start, end, thread: None, profile });
        profile
    }

    pub fn add_frames(
        &mut self,
        label: Label,
        stats: &FrameStats,
        options: &Options,
        for_page: bool,
    ) -> FramesPlan {
        let slowest = self.add_explained(label, stats.slowest.iter());
        let shown = self.add_explained(label, for_page.then(|| peaks(&stats.listed)).into_iter().flatten());
        let baseline = spread(&stats.listed).map(|frame| {
            let explained = self.explained.get(&(label, frame.number)).copied();
            (*frame, explained.unwrap_or_else(|| self.add_profile(Purpose::Baseline, [frame])))
        });
        let baseline = baseline.collect();
        let wanted = FrameType::ALL
            .into_iter()
            .filter(|&frame_type| for_page || options.frame_type == Some(frame_type));
        let types = wanted.filter_map(|frame_type| {
            let of_type = stats.listed.iter().filter(|frame| frame.frame_type == frame_type);
            let frames = of_type.clone().count() as u64;
            (frames > 0)
                .then(|| (frame_type, Sum { frames, profile: self.add_profile(Purpose::Sum, of_type) }))
        });
        FramesPlan { label, baseline, slowest, shown, types: types.collect() }
    }

    /// Skips the frames that are explained already.
    fn add_explained<'a>(
        &mut self,
        label: Label,
        frames: impl Iterator<Item = &'a FrameEntry>,
    ) -> Vec<(FrameEntry, ProfileId)> {
        let mut added = Vec::new();
        for frame in frames {
            if !self.explained.contains_key(&(label, frame.number)) {
                let profile = self.add_profile(Purpose::Explanation, [frame]);
                self.explained.insert((label, frame.number), profile);
                added.push((*frame, profile));
            }
        }
        added
    }

    fn add_profile<'a>(
        &mut self,
        purpose: Purpose,
        frames: impl IntoIterator<Item = &'a FrameEntry>,
    ) -> ProfileId {
        let profile = ProfileId(self.purposes.len() as u32);
        self.purposes.push(purpose);
        let target =
            |&FrameEntry { start, end, thread, .. }| Target { start, end, thread: Some(thread), profile };
        self.targets.extend(frames.into_iter().map(target));
        profile
    }
}

/// Cuts the frames into at most `count` stretches of about equal length.
fn stretches(frames: &[FrameEntry], count: usize) -> impl Iterator<Item = &[FrameEntry]> {
    let count = count.min(frames.len());
    (0..count).map(move |index| &frames[index * frames.len() / count..(index + 1) * frames.len() / count])
}

/// Frames from all over the run. Their places vary, so as not to fall into step with the program.
fn spread(frames: &[FrameEntry]) -> impl Iterator<Item = &FrameEntry> {
    let scattered = |index: usize| (index as u32).wrapping_mul(0x9e37_79b9) as usize >> 8;
    stretches(frames, BASELINE_FRAMES)
        .enumerate()
        .map(move |(index, stretch)| &stretch[scattered(index) % stretch.len()])
}

fn peaks(frames: &[FrameEntry]) -> impl Iterator<Item = &FrameEntry> {
    let mut slowest: Vec<_> = frames.iter().collect();
    if slowest.len() > PAGE_STRETCHES + PAGE_SLOWEST {
        slowest.select_nth_unstable_by_key(PAGE_SLOWEST, |frame| Reverse(frame.duration()));
        slowest.truncate(PAGE_SLOWEST);
    }
    let peaks = stretches(frames, PAGE_STRETCHES)
        .filter_map(|stretch| stretch.iter().max_by_key(|frame| frame.duration()));
    peaks.chain(slowest)
}
