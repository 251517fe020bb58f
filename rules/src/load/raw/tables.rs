//! Every table and key of a rules file.

use std::num::NonZeroU32;

use super::table::{Table, read_table, table};
use super::values::{BuildId, Captures, FrameTime, Label, NameTable, OneOrMany, RawAction, TimeSpan};
use super::{Field, FromToml, Located, Value};
use crate::select::{FunctionPattern, ModulePattern};
use crate::{
    Buckets, CaptureType, CaptureValue, Diagnostic, Diagnostics, Expression, MarkerScope, MetadataScope,
    Moment, NameTemplate, Pairing, Text,
};

table! {
    /// Which functions itt-inject hooks, and what it records about their calls.
    File {
        /// The domain of this file's rules. Without it, the file's stem.
        domain: Label,
        /// Other rules files, relative to this one.
        include: OneOrMany<Label>,
        /// C declarations, for binaries without debug information.
        types: OneOrMany<Text>,
        /// Start with recording paused.
        paused: bool,
        /// A slice for each call, or from one function to another.
        task: OneOrMany<Located<Task>>,
        /// A frame for each call, between two calls, or from one function to another.
        frame: OneOrMany<Located<Frame>>,
        /// An instant for each call.
        marker: OneOrMany<Located<Marker>>,
        /// A value over time.
        counter: OneOrMany<Located<Counter>>,
        /// A distribution, summed over all calls and threads.
        histogram: OneOrMany<Located<Histogram>>,
        /// Captures attached to an id, or to the current entity of a scope.
        metadata: OneOrMany<Located<Metadata>>,
        /// Pauses or resumes the recording.
        control: OneOrMany<Located<Control>>,
    }
}

table! {
    Common {
        /// A symbol, a qualified C++ or Rust name (with parameters to pick an overload), or a glob.
        function: OneOrMany<FunctionPattern>,
        /// Functions to leave out.
        exclude: OneOrMany<FunctionPattern>,
        /// A file name, soname or glob. Without it, every module is searched.
        module: OneOrMany<ModulePattern>,
        /// The address of a function in a stripped module. Needs `module` and `build_id`.
        offset: u64,
        /// The build in which `offset` is right, in hexadecimal.
        build_id: BuildId,
        /// The name of the events. `{key}` inserts a capture and `{tid}` the thread.
        name: NameTemplate,
        /// The category of the events.
        domain: Label,
        /// The function's C prototype, for binaries without debug information.
        signature: OneOrMany<Text>,
        /// Values to record, each under its key.
        capture: Captures,
        /// An expression that identifies the event, for pairing and for metadata.
        id: Expression,
        /// An expression that must be true for a call to count.
        when: Expression,
        /// Count only calls made under one of these functions.
        within: OneOrMany<FunctionPattern>,
        /// Count one call in this many.
        every: NonZeroU32,
        /// Give no warning when the function is absent.
        optional: bool,
        /// When the rule's values are read.
        at: Moment,
    }
}

table! {
    Ends {
        /// The function whose entry starts it.
        begin: OneOrMany<FunctionPattern>,
        /// The function whose return ends it.
        end: OneOrMany<FunctionPattern>,
        /// The id as the `end` function spells it.
        end_id: Expression,
    }
}

table! {
    Task with common: Common, ends: Ends {
        /// Leave shorter tasks out of the timeline, but not out of the statistics.
        min_duration: TimeSpan,
        /// Mark longer tasks as slow.
        slow: FrameTime,
        /// Record the call stack.
        stack: bool,
    }
}

table! {
    Frame with common: Common, ends: Ends {
        /// A frame lasts from each return of this function to the next.
        boundary: OneOrMany<FunctionPattern>,
        /// Longer frames are slow. The default is 40 fps.
        slow: FrameTime,
        /// Shorter frames are fast. The default is 100 fps.
        fast: FrameTime,
        /// Whether a frame may end on another thread than it began on.
        pair: Pairing,
    }
}

table! {
    Marker with common: Common {
        /// What the instant belongs to. The default is the thread.
        scope: MarkerScope,
    }
}

table! {
    Counter with common: Common {
        /// An expression that sets the counter.
        value: Expression,
        /// An expression that is added to the counter.
        add: Expression,
    }
}

table! {
    Histogram with common: Common {
        /// Where to add. With `count` it is an array, and defaults to the indices.
        x: Expression,
        /// What to add; 1 by default. With `count` it is an array.
        y: Expression,
        /// The length of the arrays `x` and `y`.
        count: Expression,
        /// Groups `x` by powers of two, or by a width.
        buckets: Buckets,
    }
}

table! {
    Metadata with common: Common {
        /// Attach the captures to the current entity of this scope. Without it or `id`, the task.
        scope: MetadataScope,
    }
}

table! {
    Control with common: Common {
        /// What a call does to the recording.
        action: RawAction,
    }
}

table! {
    Capture {
        /// An expression, or a list of them that makes an array.
        value: CaptureValue,
        /// What to record the value as. With `count`, the type of each element.
        r#type: CaptureType,
        /// The elements of an array, or the length of a string.
        count: Expression,
        /// The most elements to keep. The default is 1024.
        max: NonZeroU32,
        /// Words to show in place of numbers.
        names: NameTable,
        /// The word for numbers that have no name.
        otherwise: Label,
        /// When the value is read.
        at: Moment,
    }
}
