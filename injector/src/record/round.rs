//! What the collector hands to the recorder.

use std::ops::Range;
use std::sync::Arc;

use itt_trace::Gap;

use super::timeline::Reading;
use crate::hooks::Hook;
use crate::linux::process::Pid;

/// One program in one process: a fork or an `exec` starts a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ImageId {
    pub pid: Pid,
    pub serial: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WriterId {
    pub image: ImageId,
    pub tid: u32,
    pub serial: u32,
}

/// Everything that was new in the shared memory at one look.
pub struct Round {
    /// Taken before the look, so every event before it is here or in an earlier round.
    pub reading: Reading,
    pub packed: Vec<u8>,
    /// Each writer's part of `packed`.
    pub runs: Vec<(WriterId, Range<usize>)>,
    pub notices: Vec<Notice>,
}

pub enum Notice {
    /// The meaning of some kinds of record.
    Hook {
        hook: Arc<Hook>,
        may_tail_call: bool,
    },
    Gap(Gap),
    ProcessName {
        pid: Pid,
        name: String,
    },
    ThreadName {
        pid: Pid,
        tid: u32,
        name: String,
    },
    /// No more events will come from it. `replaced` if the process goes on with another program.
    ImageEnded {
        image: ImageId,
        noticed: Reading,
        replaced: bool,
    },
}
