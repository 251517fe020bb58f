//! Chrome's JSON format, one event to a line. What `report` needs is in members that start with `itt`.

mod decoder;
mod encoder;
mod profiles;

use serde::{Deserialize, Serialize};

pub(crate) use decoder::read;
pub(crate) use encoder::Encoder;

use crate::{Ending, FrameType, Label, Number, Placement, ProcessKey, Scope, ThreadKey};

/// The first line, up to the format version.
const HEADER: &str = r#"{"displayTimeUnit":"ns","traceEvents":[{"ph":"M","pid":0,"tid":0,"name":"itt-inject trace","version":"#;
const TRAILER: &str = "]}";
/// Keeps a trace without its footer valid JSON. It is shorter than any line that may overwrite it.
const CUT_SHORT: &str = concat!(r#"{"ph":"M","pid":0,"tid":0,"name":"cut short"}]}"#, "\n");

/// The `itt` member. It leaves out what the event has anyway: its start, and its `args`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Private {
    /// The common case of `Task`: thread, label and nanoseconds in children.
    Call(ThreadKey, Label, u64),
    Task {
        thread: ThreadKey,
        label: Label,
        duration: u64,
        in_children: u64,
        recursive: bool,
        placement: Placement,
        ending: Ending,
        slow: bool,
    },
    Frame {
        thread: ThreadKey,
        label: Label,
        duration: u64,
        number: u64,
        frame_type: FrameType,
        ending: Ending,
    },
    Marker(Scope, Label),
    Metadata(Scope, Label),
    Counter(ProcessKey, Label, Number),
    Sample {
        thread: ThreadKey,
        weight: u64,
        blocked: bool,
        stack: u64,
    },
}
