//! The trace file, which only ever ends on the boundary of a block.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};

pub(crate) struct Output {
    file: File,
    written: u64,
    error: Option<io::Error>,
    /// Follows the last block, and is overwritten by the next.
    provisional_end: &'static [u8],
}

impl Output {
    pub fn new(file: File) -> Output {
        Output { file, written: 0, error: None, provisional_end: b"" }
    }

    /// Keeps `end` after each block from now on, for a format that is invalid without an end. A pipe goes
    /// without, since nothing can be taken back from it.
    pub fn end_provisionally_with(&mut self, end: &'static [u8]) {
        if self.file.metadata().is_ok_and(|metadata| metadata.is_file()) {
            self.provisional_end = end;
        }
    }

    /// Writes all of `block` or none of it, and nothing more after a failure.
    pub fn write(&mut self, block: &[u8]) {
        self.write_followed_by(block, self.provisional_end);
    }

    /// As `write`, for the block that holds the real end.
    pub fn write_last(&mut self, block: &[u8]) {
        self.write_followed_by(block, b"");
    }

    fn write_followed_by(&mut self, block: &[u8], end: &[u8]) {
        if self.failed() {
            return;
        }
        let written = self.written + block.len() as u64;
        match self.file.write_all(block).and_then(|()| self.write_ahead(written, end)) {
            Ok(()) => self.written = written,
            Err(error) => {
                // Should this fail too, the reader copes with half a block.
                let _ = self
                    .file
                    .set_len(self.written)
                    .and_then(|()| self.write_ahead(self.written, self.provisional_end));
                self.error = Some(error);
            }
        }
    }

    /// Writes at `offset`, and leaves the position there.
    fn write_ahead(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        if !bytes.is_empty() {
            self.file.seek(SeekFrom::Start(offset))?;
            self.file.write_all(bytes)?;
            self.file.seek(SeekFrom::Start(offset))?;
        }
        Ok(())
    }

    pub fn failed(&self) -> bool {
        self.error.is_some()
    }

    pub fn finish(self) -> io::Result<u64> {
        self.error.map_or(Ok(self.written), Err)
    }
}
