//! The trace file, which only ever ends on the boundary of a block.

use std::fs::File;
use std::io::{self, Write};

pub(crate) struct Output {
    file: File,
    written: u64,
    error: Option<io::Error>,
}

impl Output {
    pub fn new(file: File) -> Output {
        Output { file, written: 0, error: None }
    }

    /// Writes all of `block` or none of it, and nothing more after a failure.
    pub fn write(&mut self, block: &[u8]) {
        if self.failed() {
            return;
        }
        match self.file.write_all(block) {
            Ok(()) => self.written += block.len() as u64,
            Err(error) => {
                // A pipe cannot be truncated, and the reader copes with half a block.
                let _ = self.file.set_len(self.written);
                self.error = Some(error);
            }
        }
    }

    pub fn failed(&self) -> bool {
        self.error.is_some()
    }

    pub fn finish(self) -> io::Result<u64> {
        self.error.map_or(Ok(self.written), Err)
    }
}
