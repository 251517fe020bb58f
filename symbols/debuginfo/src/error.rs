//! What can go wrong while finding and reading debug information.

use std::path::{Path, PathBuf};

use itt_types::LookupError;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("only little-endian ELF files for x86-64 are supported")]
    UnsupportedFile,
    #[error("the ELF file is damaged: {0}")]
    Elf(String),
    #[error("a compressed section is damaged: {0}")]
    Compression(String),
    #[error("the DWARF is damaged: {0}")]
    Dwarf(#[from] gimli::Error),
    #[error("the DWARF is damaged: {0}")]
    Structure(&'static str),
    #[error("{} was not found, or belongs to another build", .0.display())]
    MissingPart(PathBuf),
    #[error("cannot download {url}: {cause}")]
    Download { url: String, cause: String },
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn file(path: &Path, cause: impl ToString) -> Self {
        Self::File { path: path.to_owned(), cause: cause.to_string() }
    }
}

impl From<goblin::error::Error> for Error {
    fn from(error: goblin::error::Error) -> Self {
        Self::Elf(error.to_string())
    }
}

impl From<Error> for LookupError {
    fn from(error: Error) -> Self {
        match error {
            Error::Elf(cause) | Error::Compression(cause) => Self::Damaged(cause),
            Error::Dwarf(cause) => Self::Damaged(cause.to_string()),
            Error::Structure(cause) => Self::Damaged(cause.to_owned()),
            other => Self::Missing(other.to_string()),
        }
    }
}
