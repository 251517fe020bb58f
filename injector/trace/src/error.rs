use std::io;

use crate::FORMAT_VERSION;

/// Why a trace could not be written or read. The caller adds the file's name.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the file is empty")]
    Empty,
    #[error("not a trace written by itt-inject")]
    Foreign,
    #[error("the trace has format version {0}, and this itt-inject reads up to {FORMAT_VERSION}: upgrade it")]
    Newer(u64),
    #[error("the trace is damaged near byte {offset}: {damage}")]
    Damaged { offset: u64, damage: Damage },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    #[error("a block cannot be decompressed")]
    Compression,
    #[error("an event is malformed")]
    Malformed,
    #[error("an event refers to a name or thread that the trace has not introduced")]
    NotIntroduced,
    #[error("a block or line is too long")]
    Oversized,
}

impl Damage {
    pub(crate) fn at(self, offset: u64) -> Error {
        Error::Damaged { offset, damage: self }
    }
}
