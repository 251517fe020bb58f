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
    /// The conversation is over; `code` and `words` hold the verdict.
    pub const CLOSED: u32 = 0x434c_c0d5;
}

pub mod request {
    /// A new program has the payload. Words: the address of its table of routines, the loader's bias, and
    /// the address of the function that the loader calls after each change.
    pub const START: u32 = 1;
    /// Modules were loaded. Words: the table of routines; 1 if they are relocated already; then for each
    /// module its bias, an address inside it, and 1 if it is new.
    pub const MODULES: u32 = 2;
    /// The process is about to `exec`. Words: the folder's descriptor, 1 if the payload can be opened,
    /// and the path, ending in NUL. The verdict is 1 to follow it, with a library to preload first as text.
    pub const EXEC: u32 = 3;
    pub const EXEC_FAILED: u32 = 4;
    /// The process is about to exit: the last chance to read the names of its threads.
    pub const EXIT: u32 = 5;
    /// The process is in another pid namespace, where it cannot be traced.
    pub const FOREIGN: u32 = 6;
}

/// An op is four words (code, address, length, argument), then `length` bytes for `VERIFY` and `WRITE`.
pub mod op {
    /// Maps writable memory, unless the address is taken.
    pub const MAP: u64 = 1;
    pub const MAKE_WRITABLE: u64 = 2;
    pub const MAKE_EXECUTABLE: u64 = 3;
    /// Fails unless memory holds these bytes.
    pub const VERIFY: u64 = 4;
    pub const WRITE: u64 = 5;
    /// Declares the trampolines of the module whose bias is the argument, to be unmapped with it.
    pub const ADOPT: u64 = 6;
    /// Calls an IFUNC resolver and adds its result to the answer.
    pub const RESOLVE: u64 = 7;
    /// Adds the `length` words at the address to the answer.
    pub const READ: u64 = 8;

    pub const HEADER_WORDS: usize = 4;
}
