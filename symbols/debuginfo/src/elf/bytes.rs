//! Shared, immutable bytes: a mapped file or a decompressed section.
#![allow(unsafe_code)]

use std::fmt;
use std::fs::File;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use memmap2::Mmap;

use crate::error::{Error, Result};

/// The contents of a file or section, cheap to clone.
#[derive(Clone)]
pub struct Bytes(Arc<Storage>);

enum Storage {
    Mapped(Mmap),
    Owned(Vec<u8>),
}

impl Bytes {
    pub(crate) fn map(path: &Path) -> Result<Self> {
        // Paths come from the files being read, and opening a FIFO would block.
        if !path.metadata().map_err(|cause| Error::file(path, cause))?.is_file() {
            return Err(Error::file(path, "it is not a regular file"));
        }
        let file = File::open(path).map_err(|cause| Error::file(path, cause))?;
        // SAFETY: The mapping is read-only, and is sound unless the file is rewritten in place meanwhile.
        // Linkers and package managers replace files instead, as every running program needs them to.
        let map = unsafe { Mmap::map(&file) }.map_err(|cause| Error::file(path, cause))?;
        Ok(Self(Arc::new(Storage::Mapped(map))))
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Arc::new(Storage::Owned(bytes)))
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &*self.0 {
            Storage::Mapped(map) => map,
            Storage::Owned(bytes) => bytes,
        }
    }
}

// SAFETY: The storage lies behind an `Arc` and is never changed, so moving `Bytes` does not move the slice.
unsafe impl gimli::StableDeref for Bytes {}
// SAFETY: A clone shares that storage, and so gives the same slice.
unsafe impl gimli::CloneStableDeref for Bytes {}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Bytes({})", self.len())
    }
}
