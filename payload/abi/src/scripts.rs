//! What the code generated for captures and conditions expects of the payload.
//!
//! Such a *script* saves rax, rcx, rdx, rsi, r11 and the flags, and points r11 at the return address. The
//! routines that it calls may change the others of those, and take their argument in rax.

/// The most words in the body of one record, and the most values that one call keeps for its exit.
pub const MAX_WORDS: usize = 512;
pub const MAX_SAVED: usize = 15;
/// How many rules can count calls in the probe, and how far apart their counters lie.
pub const COUNTERS: usize = 256;
pub const COUNTER_STRIDE: usize = 64;

/// The part of a script's work that is done in Rust. It is passed in esi.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Service {
    /// Makes faults in guarded loads harmless. Returns a token for `CloseGuard`, or 0 if that is not needed.
    OpenGuard,
    CloseGuard,
    /// Writes a [`Values`] that has blobs.
    Record,
    /// Compares two [`Blob`]s of text. Returns -1, 0, 1 or [`UNREADABLE`].
    Compare,
    Tid,
    /// Keeps a [`Saved`] for the call's exit.
    Save,
    /// Fills a `Saved` in again. Returns 0 if it was not found.
    Restore,
}

pub const UNREADABLE: u64 = 2;

/// A record in the making. Its words follow, and then its blobs.
///
/// The first words have a bit for each later one, which is set if that value could not be read.
#[repr(C)]
pub struct Values {
    pub kind: u32,
    pub words: u16,
    pub blobs: u16,
}

/// Memory to be copied into records of its own, ahead of the one that it belongs to.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Blob {
    pub address: u64,
    /// In units.
    pub count: u64,
    pub max: u32,
    /// The word that receives the number of bytes copied, and the flags below.
    pub word: u16,
    pub unit: u8,
    pub extent: Extent,
}

impl Blob {
    pub const CUT: u64 = 1 << 32;
    pub const NULL: u64 = 1 << 33;
    pub const FAULTED: u64 = 1 << 34;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Extent {
    Exactly,
    /// Up to the first unit that is zero, if that comes sooner.
    UntilZero,
    /// As much as can be read, with the real return addresses in place of anchors.
    Stack,
}

#[repr(C)]
pub struct Saved {
    pub kind: u64,
    pub values: [u64; MAX_SAVED],
}
