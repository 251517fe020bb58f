//! What a report is asked for.

use itt_trace::{Frame, FrameType, Nanos};

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub thresholds: Thresholds,
    /// The name of a capture, for statistics on each of its values.
    pub group_by: Option<String>,
    pub domain: Option<String>,
    pub frame_type: Option<FrameType>,
    /// The number of a frame.
    pub frame: Option<u64>,
    /// A function's name, or failing that a part of names.
    pub function: Option<String>,
    /// Adds the call stacks of the whole run.
    pub stacks: bool,
}

impl Options {
    pub(crate) fn selects_frames(&self) -> bool {
        self.frame_type.is_some() || self.frame.is_some()
    }

    pub(crate) fn selects_domain(&self, domain: &str) -> bool {
        self.domain.as_ref().is_none_or(|wanted| wanted == domain)
    }
}

/// Limits that replace those with which the frames were recorded.
#[derive(Clone, Copy, Debug, Default)]
pub struct Thresholds {
    pub slow: Option<Nanos>,
    pub fast: Option<Nanos>,
}

impl Thresholds {
    pub(crate) fn classify(self, frame: &Frame) -> FrameType {
        let slow = self.slow.map(|limit| frame.duration() > limit);
        let fast = self.fast.map(|limit| frame.duration() < limit);
        match (slow, fast, frame.frame_type) {
            (Some(true), ..) => FrameType::Slow,
            (_, Some(true), _) => FrameType::Fast,
            (None, _, FrameType::Slow) | (_, None, FrameType::Fast) => frame.frame_type,
            _ => FrameType::Good,
        }
    }
}
