//! The layouts that the injector and the payload share.
//!
//! Both sides are built from this one source, so nothing here is versioned. Every shared field is an
//! atomic integer: any bit pattern is valid, which matters because the traced program can overwrite them.

#![no_std]

pub mod control;
pub mod events;
pub mod probes;

use core::sync::atomic::{AtomicU32, AtomicU64};

pub const PAGE_SIZE: usize = 4096;

/// The start of the shared memory. The chunks follow it.
#[repr(C, align(4096))]
pub struct Shared {
    /// Holds [`Config::injector_tid`] until the kernel marks it, as a robust futex, at the injector's death.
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

/// The settings of one recording, which the injector writes into its copy of the payload's file.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Config {
    /// [`Config::MARKER`], by which the injector finds this place in the file.
    pub marker: [u8; 16],
    /// The paths of the payload and of the shared memory, ending in NUL.
    pub payload_path: [u8; 48],
    pub shared_path: [u8; 48],
    pub chunks: u32,
    pub injector_tid: u32,
    pub follow_children: u32,
    /// Timestamps are boot-time nanoseconds, because the cycle counter cannot be trusted.
    pub system_clock: u32,
}

impl Config {
    pub const MARKER: [u8; 16] = *b"itt-inject:conf:";
}
