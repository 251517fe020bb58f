//! Decides where probes go in a module, and generates their code. Bytes in, bytes out.
//!
//! A hook is a probe at a function's entry and a way to see its return. The planner prefers to probe every
//! `ret` that the function can reach, through cold parts and tail calls, since that leaves the stack
//! untouched. Where control leaves for an unknown place, the return is *anchored*: the payload calls that
//! place itself, and so sees it return.

#![forbid(unsafe_code)]

mod listing;
mod paths;
mod plan;
mod reach;
mod regions;
mod script;
mod survey;
mod x86_64;

use std::sync::Arc;

use itt_abi::probes::Routine;
use itt_abi::scripts::{MAX_SAVED, MAX_WORDS};
use itt_symbols::Offset;

pub use paths::Successors;
pub use plan::Plan;
pub use script::{Item, Script, body_length, mask_words, text_extent};
pub use survey::Survey;
pub use x86_64::calls;
pub use x86_64::link::Trampolines;

/// What is wanted of one module.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Request {
    pub hooks: Vec<Hook>,
    /// Functions that read their return address, and that a hook in another module may tail-call.
    pub readers: Vec<Offset>,
    /// The function that the loader calls after each change.
    pub loader_hook: Option<Offset>,
    /// It is the C library: watch the system calls that the payload must see.
    pub system_calls: bool,
    /// Watch those that change the signal mask too, since scripts may read memory.
    pub signal_masks: bool,
    /// A function that makes any system call it is asked to.
    pub system_call_wrapper: Option<Offset>,
    /// It may hold an unwinder or `longjmp`: watch where they land.
    pub landings: bool,
    /// Functions through which unwinders look for modules, and the routine that answers for each.
    pub lookups: Vec<(Offset, Routine)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Hook {
    pub entry: Offset,
    /// The kind of the record that its entry writes. A script's exit writes the next kind, or the one
    /// after that if the call has returned with it.
    pub kind: u32,
    pub entry_only: bool,
    pub script: Option<Arc<Script>>,
}

/// What the recorder must know of a hook that was placed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placed {
    /// It may jump to another function, which then starts with the same stack pointer.
    pub may_tail_call: bool,
    /// Its return may go through an anchor, which unwinders must be able to cross.
    pub anchored: bool,
    /// The imported functions that it may end in, which are then entered from an anchor.
    pub anchored_imports: Vec<String>,
}

/// Why a hook cannot be made safe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("its address is not the start of an instruction")]
    NotCode,
    #[error("it is not entered by a call")]
    NotCalled,
    #[error("it is too short for a jump, or other code jumps into its first bytes, with no padding nearby")]
    NoRoom,
    #[error("it loops back to its first byte by a jump that cannot be redirected")]
    LoopsToEntry,
    #[error("it reads its return address, and not all of its exits can be probed")]
    ReadsReturnAddress,
    #[error("it pops its arguments as it returns")]
    PopsArguments,
    #[error("its rules capture more than {MAX_WORDS} values, or keep more than {MAX_SAVED} for its exit")]
    TooManyValues,
}
