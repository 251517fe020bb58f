//! Which functions a module has, and where they lie.
//!
//! Files are untrusted: a damaged one gives an [`Error`], or simply fewer functions.

mod code;
mod elf;
mod name;

pub use code::{Code, FrameRow, Offset, ReturnSlot, Unit, UnwindInfo};
pub use elf::{CallerRule, Function, Layout, Module, Registers, UnwindTable};
pub use name::{Name, Role};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("it is not an ELF file")]
    NotElf,
    #[error("it is a 32-bit program")]
    ThirtyTwoBit,
    #[error("it is not built for x86-64")]
    OtherMachine,
    #[error("its ELF headers are damaged ({0})")]
    Damaged(#[from] goblin::error::Error),
}
