//! The parts of a report that are about frames.

use itt_trace::FrameType;
use serde::Serialize;

use super::{Breakdown, Call, Name, Thread, Values};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FramesReport {
    #[serde(flatten)]
    pub name: Name,
    pub count: u64,
    #[serde(flatten)]
    pub split: Split,
    pub total_ns: u64,
    /// One second over the mean frame time.
    pub fps: f64,
    /// The rate of the slowest 1% of the frames.
    pub low_1_percent_fps: f64,
    pub low_0_1_percent_fps: f64,
    pub p50_ns: u64,
    pub p90_ns: u64,
    pub p99_ns: u64,
    pub p999_ns: u64,
    pub max_ns: u64,
    pub unwound: u64,
    pub unfinished: u64,
    /// The bins that hold any frame, rising.
    pub histogram: Vec<Bin>,
    /// The answer in a sentence or two.
    pub verdict: String,
    /// Of the frames asked for, slowest first.
    pub slowest: Vec<ExplainedFrame>,
    /// Of the frames asked for.
    pub breakdown: Option<Breakdown>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Split {
    pub slow: u64,
    pub good: u64,
    pub fast: u64,
}

impl Split {
    pub(crate) fn add(&mut self, frame_type: FrameType) {
        match frame_type {
            FrameType::Slow => self.slow += 1,
            FrameType::Good => self.good += 1,
            FrameType::Fast => self.fast += 1,
        }
    }

    pub fn count(&self) -> u64 {
        self.slow + self.good + self.fast
    }
}

/// The frames that took at least `from_ns` and less than `to_ns`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Bin {
    pub from_ns: u64,
    pub to_ns: u64,
    #[serde(flatten)]
    pub split: Split,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ExplainedFrame {
    pub frame: u64,
    pub frame_type: &'static str,
    pub tid: u32,
    /// On the trace's clock.
    pub start_ns: u64,
    pub duration_ns: u64,
    /// How much longer it took than a typical frame.
    pub extra_ns: u64,
    /// The part of that for which nothing on its thread accounts, if that is a large part.
    pub unexplained_ns: u64,
    pub values: Values,
    /// By falling extra time.
    pub causes: Vec<Cause>,
}

/// A task or sampled function that had more self time in a frame than in a typical one.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Cause {
    /// A sampled function has the domain of the frame.
    #[serde(flatten)]
    pub name: Name,
    pub extra_ns: u64,
    pub typical_ns: u64,
    #[serde(flatten)]
    pub circumstances: Circumstances,
    /// The circumstances in words.
    pub detail: String,
    /// The longest calls that captured values, of this task or of the nearest around it.
    pub calls: Vec<NamedCall>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Circumstances {
    /// The time is estimated from samples, not measured by a hook.
    pub sampled: bool,
    /// For most of the time.
    pub blocked: bool,
    /// The system's functions under it, outermost first.
    pub system: Vec<String>,
    /// The task around a sampled function.
    pub within: Option<String>,
    /// Where it ran, if that was not on the frame's thread.
    pub thread: Option<Thread>,
    /// The function in which the frame's thread was waiting meanwhile.
    pub awaited_by: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NamedCall {
    pub name: String,
    #[serde(flatten)]
    pub call: Call,
}
