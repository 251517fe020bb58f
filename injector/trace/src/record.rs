//! The rare parts of a recording, which both formats store in the same private form.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::{FunctionKey, Gap, Key, Label, Number, ProcessKey, RunInfo, TaskStats, ThreadKey, Timestamp};

/// One call of a [`Sink`](crate::Sink) method, a stack, or the footer.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Record<'a> {
    Run(Cow<'a, RunInfo>),
    Process {
        process: ProcessKey,
        pid: u32,
        name: Cow<'a, str>,
    },
    Thread {
        thread: ThreadKey,
        process: ProcessKey,
        tid: u32,
        name: Cow<'a, str>,
    },
    ThreadEnded(ThreadKey),
    Label {
        label: Label,
        name: Cow<'a, str>,
        domain: Cow<'a, str>,
    },
    Key {
        key: Key,
        name: Cow<'a, str>,
    },
    Function {
        function: FunctionKey,
        name: Cow<'a, str>,
        module: Cow<'a, str>,
        in_program: bool,
    },
    /// Introduces the next stack, for samples to refer to by number.
    Stack(Cow<'a, [FunctionKey]>),
    HiddenTasks {
        label: Label,
        stats: TaskStats,
    },
    Histogram {
        label: Label,
        points: Cow<'a, [(Number, Number)]>,
    },
    UnmatchedEnds {
        label: Label,
        count: u64,
    },
    Paused {
        start: Timestamp,
        end: Timestamp,
    },
    Stall {
        thread: ThreadKey,
        start: Timestamp,
        end: Timestamp,
    },
    Gap(Cow<'a, Gap>),
    Footer,
}
