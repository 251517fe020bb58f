//! The trace that a command reads.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::Context;
use itt_analysis::Source;
use itt_trace::{Completeness, Sink};

use crate::console;
use crate::output::EXTENSION;
use crate::progress::Progress;

pub struct TraceFile {
    pub path: PathBuf,
    file: File,
    /// When it was opened. A recording may still be adding to it.
    pub length: u64,
    was_read: Cell<bool>,
}

impl TraceFile {
    /// Without a path, takes the newest trace in this folder.
    pub fn open(path: Option<&Path>) -> anyhow::Result<TraceFile> {
        let path = path.map_or_else(newest_trace, |path| Ok(path.to_owned()))?;
        let (length, file) = seekable(&path)
            .and_then(|file| Ok((file.metadata()?.len(), file)))
            .with_context(|| format!("cannot read {}", path.display()))?;
        Ok(TraceFile { path, file, length, was_read: Cell::new(false) })
    }

    /// Runs something that reads the trace, and names the trace in its error.
    pub fn read<T, E: Into<itt_analysis::Error>>(
        &self,
        work: impl FnOnce(&Self) -> Result<T, E>,
    ) -> anyhow::Result<T> {
        work(self).map_err(|error| {
            let error = error.into();
            let failure = if matches!(error, itt_analysis::Error::Trace(_)) { "read" } else { "use" };
            anyhow::Error::new(error).context(format!("cannot {failure} {}", self.path.display()))
        })
    }

    pub fn bytes(&self) -> io::Result<impl Read> {
        (&self.file).rewind()?;
        Ok((&self.file).take(self.length))
    }
}

impl Source for TraceFile {
    fn replay(&self, sink: &mut impl Sink) -> Result<Completeness, itt_trace::Error> {
        let is_first = !self.was_read.replace(true);
        let action = if is_first { "Reading" } else { "Working through" };
        let progress = Progress::of_bytes(format_args!("{action} {}", self.path.display()), self.length);
        let completeness = itt_trace::read_from(progress.counting(self.bytes()?), sink)?;
        drop(progress);
        if is_first && completeness == Completeness::CutShort {
            console::warn(format_args!("{} is cut short; this covers what it holds", self.path.display()));
        }
        Ok(completeness)
    }
}

/// A trace may be read twice, so one that comes through a pipe is copied.
fn seekable(path: &Path) -> io::Result<File> {
    let mut file = File::open(path)?;
    if file.stream_position().is_ok() {
        return if file.metadata()?.is_dir() { Err(io::ErrorKind::IsADirectory.into()) } else { Ok(file) };
    }
    let _progress = Progress::without_end(format_args!("Receiving {}", path.display()));
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut file, &mut copy)?;
    Ok(copy)
}

fn newest_trace() -> anyhow::Result<PathBuf> {
    let paths = std::fs::read_dir(".")?.flatten().map(|entry| PathBuf::from(entry.file_name()));
    let traces = paths.filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION));
    let newest = traces.max_by_key(|path| path.metadata().and_then(|file| file.modified()).ok());
    newest.with_context(|| format!("there is no .{EXTENSION} file in this folder; name a trace"))
}
