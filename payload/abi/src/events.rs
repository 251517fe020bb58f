//! Events, and the chunks of shared memory that carry them.
//!
//! A chunk has one writer, which appends records and then publishes the new length. So a program that is
//! killed at any instruction leaves only whole records behind.

use core::sync::atomic::{AtomicU32, AtomicU64};

pub const MAX_CHUNKS: usize = 16384;
pub const CHUNK_SIZE: usize = 16384;
pub const CHUNK_WORDS: usize = (CHUNK_SIZE - size_of::<ChunkHeader>()) / 8;

#[repr(C)]
pub struct Chunk {
    pub header: ChunkHeader,
    pub words: [AtomicU64; CHUNK_WORDS],
}

#[repr(C, align(64))]
pub struct ChunkHeader {
    /// A value of [`chunk_state`], written after the fields that it vouches for.
    pub state: AtomicU32,
    /// Bytes of whole records.
    pub used: AtomicU32,
    /// Tells apart the programs that one pid runs.
    pub image: AtomicU32,
    pub pid: AtomicU32,
    pub tid: AtomicU32,
    /// A thread has a second writer only after a signal handler has interrupted a probe.
    pub writer: AtomicU32,
    /// Counts the writer's chunks from 0.
    pub sequence: AtomicU32,
}

/// Unlikely values, so that overwritten memory is recognised.
pub mod chunk_state {
    pub const FREE: u32 = 0;
    pub const OPEN: u32 = 0x4f50_e17a;
    /// The writer has moved on to its next chunk.
    pub const FULL: u32 = 0x4655_e17b;
    /// The writer has ended.
    pub const LAST: u32 = 0x4c41_e17c;
}

/// What a record reports. The numbers from [`FIRST_HOOK`](kind::FIRST_HOOK) on are entries to that hook.
pub mod kind {
    /// Every call that was entered with this stack pointer has returned.
    pub const RETURN: u32 = 1;
    /// The calls with this stack pointer go on, but their return will not be seen.
    pub const RETURN_UNSEEN: u32 = 2;
    /// An unwinder leaves this stack pointer. The body is the one it lands on, then the end of the alternate
    /// signal stack if it leaves that, or else 0.
    pub const UNWIND: u32 = 3;
    /// The same for `longjmp`, which may also be switching between coroutines.
    pub const LONG_JUMP: u32 = 4;
    /// `swapcontext` or `setcontext` changes stacks.
    pub const SWITCH: u32 = 5;
    /// The body is the thread's name.
    pub const THREAD_NAME: u32 = 6;
    pub const THREAD_EXIT: u32 = 7;
    /// The process is about to exit or `exec`.
    pub const IMAGE_LEAVING: u32 = 8;
    /// The `exec` failed.
    pub const IMAGE_STAYING: u32 = 9;
    /// The thread has waited for a free chunk. The body is the time at which it began to.
    pub const STALL: u32 = 10;
    /// A piece of a string or array, for the writer's next record of a hook. In place of a stack pointer
    /// it has the number of bytes that follow.
    pub const BLOB: u32 = 11;
    pub const FIRST_HOOK: u32 = 16;
    pub const BITS: u32 = 20;

    /// Whether a second pair of words follows the record.
    #[inline]
    pub const fn has_body(kind: u32) -> bool {
        matches!(kind, UNWIND | LONG_JUMP | THREAD_NAME | STALL)
    }
}

/// From the low end: 48 bits of time, 48 of stack pointer, 20 of [`kind`] and 12 of fingerprint.
///
/// The fingerprint is a hash of the callee-saved registers. They are the same at a call's entry and its
/// return, so it tells apart coroutines that take turns on one stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record(pub [u64; 2]);

impl Record {
    pub const TIME_BITS: u32 = 48;
    const TIME_MASK: u64 = (1 << Self::TIME_BITS) - 1;
    pub const STACK_BYTE: usize = 6;
    pub const KIND_BYTE: usize = 12;

    /// `tag` is the kind, with the fingerprint above it.
    #[inline]
    pub const fn new(time: u64, stack: u64, tag: u32) -> Self {
        let tag = tag as u64;
        Self([time & Self::TIME_MASK | stack << 48, (stack >> 16) & 0xffff_ffff | tag << 32])
    }

    /// The low [`TIME_BITS`](Self::TIME_BITS) of the clock.
    #[inline]
    pub const fn time(self) -> u64 {
        self.0[0] & Self::TIME_MASK
    }

    #[inline]
    pub const fn stack(self) -> u64 {
        self.0[0] >> 48 | (self.0[1] & 0xffff_ffff) << 16
    }

    #[inline]
    pub const fn kind(self) -> u32 {
        (self.0[1] >> 32) as u32 & ((1 << kind::BITS) - 1)
    }

    /// Whether this is a return at the other record's place.
    #[inline]
    pub const fn is_return_from(self, entry: Self) -> bool {
        self.kind() == kind::RETURN
            && self.stack() == entry.stack()
            && self.fingerprint() == entry.fingerprint()
    }

    #[inline]
    pub const fn fingerprint(self) -> u16 {
        (self.0[1] >> (32 + kind::BITS)) as u16
    }
}

/// The words that a body of this many bytes takes. Records are whole pairs of words.
pub const fn body_words(bytes: usize) -> usize {
    2 * bytes.div_ceil(size_of::<Record>())
}
