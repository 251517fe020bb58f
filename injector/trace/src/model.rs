//! The ITT event model. The recorder and the trace reader produce it; writers and analyses consume it.

use serde::{Deserialize, Serialize};

/// Nanoseconds on the system's boot-time clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(pub u64);

/// A length of time in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Nanos(pub u64);

impl Timestamp {
    pub fn since(self, earlier: Timestamp) -> Nanos {
        Nanos(self.0.saturating_sub(earlier.0))
    }
}

/// A process, numbered from 0 in order of appearance. It stays the same across `exec`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ProcessKey(pub u32);

/// A thread, numbered from 0 in order of appearance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ThreadKey(pub u32);

/// A name in a domain, numbered from 0 in order of appearance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub u32);

/// How a task or frame came to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Returned,
    /// Left by an exception, `longjmp` or cancellation.
    Unwound,
    /// Still open at an exit, crash, `exec` or the end of the recording.
    Unfinished,
    /// Closed where it jumped to another function, because that function's return could not be awaited.
    TailCall,
}

/// Where a task is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// On its thread's track, where tasks nest properly and never share a timestamp.
    Thread,
    /// On a lane beside its thread: it overlaps other calls without nesting, as on a fiber.
    Fiber,
    /// On a lane under its domain: it was paired from a `begin` and an `end` function.
    Paired,
}

/// A finished task. Tasks arrive as they end, so a callee comes before its caller; a call that was
/// unwound or suspended may arrive much later.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Task {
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameType {
    Slow,
    Good,
    Fast,
}

/// A finished frame. Frames of one domain may overlap.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Frame {
    pub thread: ThreadKey,
    pub label: Label,
    /// Counts the frames of this label from 0.
    pub number: u64,
    pub start: Timestamp,
    pub end: Timestamp,
    pub frame_type: FrameType,
    pub ending: Ending,
}

/// What is known before the program starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunInfo {
    pub tool_version: String,
    pub command: Vec<String>,
    pub rules: Vec<RulesSource>,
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

/// Receives a recording. A key or label is always introduced before it is used.
pub trait Sink {
    /// Called once, first.
    fn begin(&mut self, run: &RunInfo);
    /// Introduces a process, or renames it.
    fn process(&mut self, process: ProcessKey, pid: u32, name: &str);
    /// Introduces a thread, or renames it.
    fn thread(&mut self, thread: ThreadKey, process: ProcessKey, tid: u32, name: &str);
    /// The thread is gone, so its buffers can go too. A suspended call of its may still arrive.
    fn thread_ended(&mut self, thread: ThreadKey);
    fn label(&mut self, label: Label, name: &str, domain: &str);
    fn task(&mut self, task: &Task);
    fn frame(&mut self, frame: &Frame);
    /// The thread waited for the injector to make room for its events.
    fn stall(&mut self, thread: ThreadKey, start: Timestamp, end: Timestamp);
    fn gap(&mut self, gap: &Gap);
}
