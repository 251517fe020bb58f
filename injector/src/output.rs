//! A file that a command writes. It is opened early, but emptied only once there is something to put in it.

use std::fs::{File, OpenOptions, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use itt_trace::Format;

pub const EXTENSION: &str = "pftrace";
/// Captured text can be private.
const MODE: u32 = 0o600;

pub struct Output {
    pub path: PathBuf,
    file: File,
    /// It was made by this run, and goes again unless it is claimed.
    provisional: bool,
}

impl Output {
    /// `inputs` are files that must not be overwritten.
    pub fn at(path: &Path, inputs: &[&Path]) -> anyhow::Result<Self> {
        if inputs.iter().any(|input| is_same_file(path, input)) {
            bail!("the output would overwrite {}, which this run reads; choose another name", path.display());
        }
        let existing = || OpenOptions::new().write(true).create(true).truncate(false).mode(MODE).open(path);
        let opened = match Self::create(path.to_owned()) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                existing().map(|file| Self { path: path.to_owned(), file, provisional: false })
            }
            created => created,
        };
        opened.with_context(|| format!("cannot write to {}; choose another place", path.display()))
    }

    pub fn named_after(program: &str) -> anyhow::Result<Self> {
        let stem = format!("{program}-{}", jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M%S"));
        first_unused(&stem, EXTENSION, Self::create)
            .context("cannot write a trace in this folder; choose another place with -o")
    }

    fn create(path: PathBuf) -> io::Result<Self> {
        let file = OpenOptions::new().write(true).create_new(true).mode(MODE).open(&path)?;
        Ok(Self { path, file, provisional: true })
    }

    pub fn format(&self) -> Format {
        let is_json = self.path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        if is_json { Format::ChromeJson } else { Format::Perfetto }
    }

    /// Where there is most likely to be room for a backlog.
    pub fn folder(&self) -> PathBuf {
        let absolute = self.path.canonicalize().ok().filter(|path| path.is_file());
        absolute.and_then(|path| Some(path.parent()?.to_owned())).unwrap_or_else(std::env::temp_dir)
    }

    /// Empties the file, which then stays.
    pub fn claim(&mut self) -> io::Result<File> {
        if !std::mem::take(&mut self.provisional) && self.file.metadata()?.is_file() {
            self.file.set_len(0)?;
            // This fails for another user's file, whose mode is that user's choice.
            let _ = self.file.set_permissions(Permissions::from_mode(MODE));
        }
        self.file.try_clone()
    }
}

pub fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    identity(one).is_some() && identity(one) == identity(other)
}

/// Tries `STEM.EXTENSION`, `STEM-2.EXTENSION` and so on, until `create` finds that one does not exist yet.
pub fn first_unused<T>(
    stem: &str,
    extension: &str,
    create: impl Fn(PathBuf) -> io::Result<T>,
) -> io::Result<T> {
    let mut number = 1;
    loop {
        let suffix = if number == 1 { String::new() } else { format!("-{number}") };
        match create(format!("{stem}{suffix}.{extension}").into()) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            created => return created,
        }
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if self.provisional {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}
