//! The layouts that the injector and the payload share.
//!
//! Both sides are built from this one source, so nothing here is versioned. Every shared field is an
//! atomic integer: any bit pattern is valid, which matters because the traced program can overwrite them.

#![no_std]

pub mod control;
pub mod events;
pub mod probes;
pub mod resident;
pub mod scripts;
pub mod trampolines;

use core::sync::atomic::{AtomicU32, AtomicU64};

pub const PAGE_SIZE: usize = 4096;

/// The start of the shared memory. The chunks follow it.
#[repr(C, align(4096))]
pub struct Shared {
    /// Holds the injector's thread id until the kernel marks it, as a robust futex, at the injector's death.
    pub injector: AtomicU32,
    /// A futex that a payload bumps when it has a request.
    pub doorbell: AtomicU32,
    /// A futex that the injector bumps when it frees chunks.
    pub chunks_freed: AtomicU32,
    /// The source of serial numbers for images and writers.
    pub serial: AtomicU32,
    /// Events of threads that could not be given a writer.
    pub lost_events: AtomicU64,
    /// One bit for each chunk. A payload sets it to claim the chunk; the injector clears it.
    pub claimed: [AtomicU64; events::MAX_CHUNKS / 64],
    pub mailboxes: [control::Mailbox; control::MAILBOXES],
}

impl Shared {
    pub const fn size_with(chunks: usize) -> usize {
        size_of::<Self>() + chunks * size_of::<events::Chunk>()
    }
}
