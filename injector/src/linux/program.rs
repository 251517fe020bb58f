//! Finds a program, and tells whether the payload can get into it.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use itt_symbols::Module;
use rustix::fs::{Access, Mode, access};
use rustix::process::{getegid, geteuid};

use super::payload::Libc;

/// As the kernel allows.
const MAX_INTERPRETERS: usize = 5;

#[derive(Debug, thiserror::Error)]
pub enum Untraceable {
    #[error(
        "it is setuid, setgid or has capabilities, so the loader ignores preloads; trace a copy without them"
    )]
    Privileged,
    #[error("it is a 32-bit program; only x86-64 programs can be traced")]
    ThirtyTwoBit,
    #[error("it is not an x86-64 program; only those can be traced")]
    OtherMachine,
    #[error("it is a Go program, whose stacks move; use Go's own tracer")]
    Go,
    #[error("it cannot be read ({0}), so its functions cannot be found")]
    Unreadable(itt_symbols::Error),
}

/// How the payload gets into a program.
pub enum WayIn {
    Preload {
        libc: Libc,
        /// A library that stops the program unless it is the first to be loaded.
        first: Option<String>,
    },
    /// It has no loader, so the injector stops it as it starts and maps the payload itself.
    Static,
}

/// Searches PATH as a shell does.
pub fn find(name: &OsStr) -> io::Result<PathBuf> {
    let runnable = |path: PathBuf| match access(&path, Access::EXEC_OK) {
        Ok(()) if path.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        checked => checked.map(|()| path).map_err(io::Error::from),
    };
    if name.as_bytes().contains(&b'/') || name.is_empty() {
        return runnable(name.into());
    }
    let folders = std::env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
    let found: Vec<_> = std::env::split_paths(&folders)
        .map(|folder| folder.join(name))
        .filter(|path| path.is_file())
        .collect();
    let usable = found.iter().find_map(|path| runnable(path.clone()).ok());
    usable.map_or_else(
        || Err(io::Error::from_raw_os_error(if found.is_empty() { libc::ENOENT } else { libc::EACCES })),
        Ok,
    )
}

/// `locate` gives the place of a script's interpreter, as this process can open it. What the kernel will
/// refuse to run counts as traceable, so that the error is the kernel's.
pub fn inspect(path: &Path, locate: impl Fn(&Path) -> PathBuf) -> Result<WayIn, Untraceable> {
    let ordinary = WayIn::Preload { libc: Libc::default(), first: None };
    let path = final_interpreter(path.to_owned(), locate);
    let Some(metadata) = path.metadata().ok().filter(|metadata| metadata.is_file()) else {
        return Ok(ordinary);
    };
    let file = File::open(&path).map_err(|error| Untraceable::Unreadable(error.into()))?;
    let mode = Mode::from_raw_mode(metadata.mode());
    let has_capabilities = rustix::fs::fgetxattr(&file, "security.capability", &mut [0u8; 64]).is_ok();
    if mode.contains(Mode::SUID) && metadata.uid() != geteuid().as_raw()
        || mode.contains(Mode::SGID | Mode::XGRP) && metadata.gid() != getegid().as_raw()
        || has_capabilities && !geteuid().is_root()
    {
        return Err(Untraceable::Privileged);
    }
    match inspect_file(&file) {
        Err(Untraceable::Unreadable(itt_symbols::Error::NotElf)) => Ok(ordinary),
        outcome => outcome.map(|(way_in, _)| way_in),
    }
}

/// The file that really runs: the path itself, unless that is a script.
pub fn final_interpreter(path: PathBuf, locate: impl Fn(&Path) -> PathBuf) -> PathBuf {
    let next = |path: &PathBuf| {
        Some(locate(&interpreter_of(&File::open(Some(path).filter(|path| path.is_file())?).ok()?)?))
    };
    std::iter::successors(Some(path), next).take(MAX_INTERPRETERS).last().unwrap_or_default()
}

pub fn inspect_file(file: &File) -> Result<(WayIn, Module), Untraceable> {
    let module = Module::open(file).map_err(|error| match error {
        itt_symbols::Error::ThirtyTwoBit => Untraceable::ThirtyTwoBit,
        itt_symbols::Error::OtherMachine => Untraceable::OtherMachine,
        other => Untraceable::Unreadable(other),
    })?;
    if module.is_go() {
        return Err(Untraceable::Go);
    }
    // A loader that is run by hand has no interpreter, and loads the program that it is given.
    let libc = if module.interpreter().is_some_and(|path| path.contains("ld-musl")) || module.is_musl() {
        Libc::Musl
    } else {
        Libc::Glibc
    };
    let first = module
        .needed()
        .find(|name| ["libasan.", "libclang_rt.asan"].iter().any(|runtime| name.starts_with(runtime)))
        .map(Into::into);
    Ok((if module.is_static() { WayIn::Static } else { WayIn::Preload { libc, first } }, module))
}

fn interpreter_of(mut file: &File) -> Option<PathBuf> {
    let mut head = [0; 256];
    let length = file.read(&mut head).ok()?;
    let line = head[..length].strip_prefix(b"#!")?.trim_ascii_start();
    line.split(|byte| b" \t\n".contains(byte)).next().map(|path| OsStr::from_bytes(path).into())
}
