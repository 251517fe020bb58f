//! From a thread's registers and a copy of its stack to the names of its callers.
//!
//! Unwinding needs no frame pointers, and passes through the hooks without showing them.

mod code;
mod names;
mod space;
mod spaces;
mod unwind;

use itt_symbols::{Offset, Registers};

pub use code::{Code, Library};
pub use names::{Names, describe};
pub use space::{Anchors, Content, Space};
pub use spaces::Spaces;
pub use unwind::Unwinder;

/// A thread at one moment.
pub struct Snapshot {
    pub registers: Registers,
    /// From the stack pointer up, as far as it was copied.
    pub stack: Vec<u8>,
}

impl Snapshot {
    fn word(&self, address: u64) -> Option<u64> {
        let rest = self.stack.get(address.checked_sub(self.registers.sp)? as usize..)?;
        rest.first_chunk().copied().map(u64::from_le_bytes)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Place {
    /// Inside the instruction that is running, or the call that has not returned.
    In(&'static Code, Offset),
    Kernel,
    /// Code without a file, such as a JIT compiler's.
    Generated,
    /// Stands for the callers that could not be found.
    Unknown,
}

/// One of the open calls of a thread.
#[derive(Clone, Copy)]
pub struct StackFrame {
    pub place: Place,
    /// As the function will find them when its callee returns.
    pub registers: Registers,
}

impl From<Place> for StackFrame {
    fn from(place: Place) -> Self {
        Self { place, registers: Registers::default() }
    }
}
