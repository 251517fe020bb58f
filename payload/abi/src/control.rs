//! Conversations between a payload and the injector.
//!
//! A payload claims a mailbox and posts a [`request`]. The injector then sends batches of [`op`]s, which
//! the payload runs and answers, until the injector closes the conversation.

use core::sync::atomic::{AtomicU32, AtomicU64};

pub const MAILBOXES: usize = 16;
pub const MAILBOX_WORDS: usize = 16384;

#[repr(C)]
pub struct Mailbox {
    /// The pid of the process that holds the mailbox, or 0.
    pub owner: AtomicU32,
    /// A futex holding a value of [`turn`].
    pub turn: AtomicU32,
    /// The [`request`]; then, in the answer to a batch, 0 or the error number of the op that failed.
    pub code: AtomicU32,
    /// How many of `words` are in use.
    pub length: AtomicU32,
    pub words: [AtomicU64; MAILBOX_WORDS],
}

pub mod turn {
    pub const IDLE: u32 = 0;
    pub const REQUEST: u32 = 0x5251_c0d1;
    /// The injector has taken up the request.
    pub const SERVING: u32 = 0x5356_c0d2;
    pub const BATCH: u32 = 0x4241_c0d3;
    pub const ANSWER: u32 = 0x414e_c0d4;
    /// The conversation is over; `words` holds the verdict, as text.
    pub const CLOSED: u32 = 0x434c_c0d5;
}

pub mod request {
    /// A new program has the payload. The words are those of `MODULES`.
    pub const START: u32 = 1;
    /// Modules were loaded. Words: the address of the table of routines; the
    /// [`circumstance`](super::circumstance)s; the function that the loader calls after each change, if it
    /// is to be hooked now; then for each module its bias, an address inside it, and 1 if it is new.
    pub const MODULES: u32 = 2;
    /// The process is about to `exec`. Words: the thread's id, the folder's descriptor, 1 if the payload
    /// can be opened, and the path, ending in NUL. The verdict is what to add to `LD_PRELOAD`.
    pub const EXEC: u32 = 3;
    pub const EXEC_FAILED: u32 = 4;
    /// The process is about to exit: the last chance to read the names of its threads.
    pub const EXIT: u32 = 5;
    /// The process is in another pid namespace, where it cannot be traced.
    pub const FOREIGN: u32 = 6;
}

pub mod circumstance {
    /// The modules' IFUNC resolvers may be called.
    pub const RELOCATED: u64 = 1;
    /// The injector has stopped the process and mapped the payload, and will write the patches itself.
    pub const STOPPED: u64 = 2;
}

/// An op is four words (code, address, length, argument), then `length` bytes for `WRITE`.
pub mod op {
    /// Maps writable memory, unless the address is taken.
    pub const MAP: u64 = 1;
    pub const MAKE_WRITABLE: u64 = 2;
    pub const MAKE_EXECUTABLE: u64 = 3;
    pub const WRITE: u64 = 4;
    /// Takes on these trampolines for the module whose bias is the argument, to be unmapped with it. Fails
    /// unless the module holds the bytes that their patches replace.
    pub const ADOPT: u64 = 5;
    /// Writes the patches of these trampolines.
    pub const PATCH: u64 = 6;
    /// Calls an IFUNC resolver and adds its result to the answer.
    pub const RESOLVE: u64 = 7;
    /// Adds the `length` words at the address to the answer.
    pub const READ: u64 = 8;

    pub const HEADER_WORDS: usize = 4;
}
