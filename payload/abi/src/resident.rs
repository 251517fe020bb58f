//! The part of the payload's own memory that the injector writes, in the file or in a stopped process.

use core::sync::atomic::{AtomicU32, AtomicU64};

/// The most modules that one process can have hooked.
pub const MAX_MODULES: usize = 4096;

pub const ANCHOR_BITS: usize = 16;
pub const ANCHOR_SIZE: u64 = 16;
/// How far into an anchor its call returns.
pub const ANCHOR_RETURN: u64 = 4;

#[repr(C)]
pub struct Resident {
    pub config: Config,
    /// Nobody is listening: the probes do as little as they can.
    pub dormant: AtomicU32,
    pub modules_used: AtomicU32,
    /// The address of [`MAX_MODULES`] [`Module`]s.
    pub modules: AtomicU64,
    /// The address of the anchors, and that of the return addresses that they stand for.
    pub anchors: [AtomicU64; 2],
    /// The address of the shared memory, or 0.
    pub shared: AtomicU64,
}

/// The settings of one recording.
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

#[repr(C)]
pub struct Module {
    pub loaded: AtomicU64,
    pub bias: AtomicU64,
    pub trampolines: AtomicU64,
    /// 0 if it has no trampolines.
    pub length: AtomicU64,
}

/// What the injector has the payload's entry point do, while all other threads are stopped. The command is
/// in the first argument register.
pub mod command {
    /// Joins a recording. Arguments: the address and the number of the program's headers; the descriptor
    /// of the shared memory, or [`NONE`] to open it by path; the bias of a static program, or `NONE`; the
    /// set of signals that have handlers. Returns 1 on success.
    pub const START: u64 = 1;
    /// Gives up all that `START` took, once no thread is in the payload or a trampoline. Argument: the set
    /// of signals that have handlers.
    pub const RETIRE: u64 = 2;

    pub const NONE: u64 = u64::MAX;
}
