//! The ITT event model. The recorder and the trace reader produce it; writers and analyses consume it.

mod number;
mod sink;
mod value;

use serde::{Deserialize, Serialize};

pub use number::Number;
pub use sink::Sink;
pub use value::{Arg, NumberType, Value};

/// Nanoseconds on the system's boot-time clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Timestamp(pub u64);

/// A length of time in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Nanos(pub u64);

impl Timestamp {
    #[inline]
    pub fn since(self, earlier: Timestamp) -> Nanos {
        Nanos(self.0.saturating_sub(earlier.0))
    }
}

/// A process, numbered from 0 in order of appearance. It stays the same across `exec`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ProcessKey(pub u32);

/// A thread, numbered from 0 in order of appearance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ThreadKey(pub u32);

/// A name in a domain, numbered from 0 in order of appearance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Label(pub u32);

/// The name of an argument, numbered from 0 in order of appearance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key(pub u32);

/// A function that samples passed through, numbered from 0 in order of appearance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FunctionKey(pub u32);

/// How a task or frame came to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Returned,
    /// Left by an exception, `longjmp` or cancellation.
    Unwound,
    /// Still open at an exit, crash, `exec` or the end of the recording.
    Unfinished,
    /// Closed where it jumped to another function, because that function's return could not be awaited.
    TailCall,
}

impl Ending {
    /// The value of the `ended` argument, which an ordinary return goes without.
    pub fn name(self) -> Option<&'static str> {
        match self {
            Ending::Returned => None,
            Ending::Unwound => Some("unwound"),
            Ending::Unfinished => Some("unfinished"),
            Ending::TailCall => Some("tail call"),
        }
    }
}

/// Where a task is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Placement {
    /// On its thread's track, where tasks nest properly and never share a timestamp.
    Thread,
    /// On a lane beside its thread: it overlaps other calls without nesting, as on a fiber.
    Fiber,
    /// On a lane under its domain: it was paired from a `begin` and an `end` function.
    Paired,
    /// Nowhere: it only counts in the statistics, and takes no room in the trace.
    Hidden,
}

/// A finished task. Tasks arrive as they end, so a callee comes before its caller; a call that was
/// unwound or suspended may arrive much later.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Task<'a> {
    /// The thread on which it began.
    pub thread: ThreadKey,
    pub label: Label,
    pub start: Timestamp,
    pub end: Timestamp,
    /// Time spent in the tasks directly under it.
    pub in_children: Nanos,
    /// It ran under another task with the same label, which already accounts for its time.
    pub recursive: bool,
    pub placement: Placement,
    pub ending: Ending,
    /// It took longer than its rule's `slow`.
    pub slow: bool,
    pub args: &'a [Arg<'a>],
}

impl Task<'_> {
    #[inline]
    pub fn duration(&self) -> Nanos {
        self.end.since(self.start)
    }

    /// The time that no task under it accounts for.
    #[inline]
    pub fn self_time(&self) -> Nanos {
        Nanos(self.duration().0.saturating_sub(self.in_children.0))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FrameType {
    Slow,
    Good,
    Fast,
}

impl FrameType {
    pub const ALL: [FrameType; 3] = [FrameType::Slow, FrameType::Good, FrameType::Fast];

    /// The value of the `frame_type` argument.
    pub fn name(self) -> &'static str {
        match self {
            FrameType::Slow => "slow",
            FrameType::Good => "good",
            FrameType::Fast => "fast",
        }
    }
}

/// A finished frame. Frames of one domain may overlap.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Frame<'a> {
    pub thread: ThreadKey,
    pub label: Label,
    /// Counts the frames of this label from 0.
    pub number: u64,
    pub start: Timestamp,
    pub end: Timestamp,
    pub frame_type: FrameType,
    pub ending: Ending,
    pub args: &'a [Arg<'a>],
}

impl Frame<'_> {
    pub fn duration(&self) -> Nanos {
        self.end.since(self.start)
    }
}

/// What a marker or a piece of metadata applies to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Scope {
    Global,
    Process(ProcessKey),
    Thread(ThreadKey),
}

/// An event without a duration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Marker<'a> {
    pub scope: Scope,
    pub label: Label,
    pub time: Timestamp,
    pub args: &'a [Arg<'a>],
}

/// The value that a process's counter has from `time` on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Counter {
    pub process: ProcessKey,
    pub label: Label,
    pub time: Timestamp,
    pub value: Number,
}

/// Where a thread was at `time`. It stands for the `weight` that ends then, which can be many periods
/// of the sampling clock for a thread that stays blocked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample<'a> {
    pub thread: ThreadKey,
    pub time: Timestamp,
    pub weight: Nanos,
    /// The thread was asleep or waiting, not running.
    pub blocked: bool,
    /// Innermost first.
    pub stack: &'a [FunctionKey],
}

impl Sample<'_> {
    /// The start of the time that it stands for.
    pub fn start(&self) -> Timestamp {
        Timestamp(self.time.0.saturating_sub(self.weight.0))
    }
}

/// What is known before the program starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunInfo {
    pub tool_version: String,
    pub command: Vec<String>,
    pub rules: Vec<RulesSource>,
    /// About what a hook adds to a call, in nanoseconds, or 0 if that is not known.
    #[serde(default)]
    pub hook_cost_ns: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RulesSource {
    pub name: String,
    pub text: String,
}

/// Something that the trace does not hold, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Gap {
    /// A hook that could not be made safe.
    Refused { function: String, module: String, reason: String },
    /// A child that ran without being traced.
    Untraced { pid: u32, program: String, reason: String },
    /// Events that were overwritten or had no room.
    Lost { events: u64, reason: String },
}
