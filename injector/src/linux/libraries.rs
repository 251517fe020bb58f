//! Finds the libraries that a program starts with, without running it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Context;

use super::program;

const GLIBC_LOADER: &str = "/lib64/ld-linux-x86-64.so.2";
const SYSTEM_FOLDERS: [&str; 5] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/nix/store"];

/// The file itself, or a script's interpreter, and then its libraries. A name is looked up in PATH.
pub fn modules_of(written: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let cannot_read = || format!("cannot read {}", written.display());
    let path = program::find(written.as_os_str())
        .or_else(|error| Some(written.to_owned()).filter(|path| path.is_file()).ok_or(error));
    let path = program::final_interpreter(path.with_context(cannot_read)?, Path::to_owned)
        .canonicalize()
        .with_context(cannot_read)?;
    let (_, module) =
        program::inspect_file(&File::open(&path).with_context(cannot_read)?).with_context(cannot_read)?;
    if module.needed().next().is_none() {
        return Ok(vec![path]);
    }
    // Only the loader knows all its rules. One that the file brings along could be anything, so it is not run.
    let is_installed = |loader: &&Path| {
        SYSTEM_FOLDERS.iter().any(|folder| loader.starts_with(folder))
            && !loader.iter().any(|part| part == "..")
    };
    let loader = module.interpreter().map(Path::new).filter(is_installed).unwrap_or(Path::new(GLIBC_LOADER));
    let listing = Command::new(loader).arg("--list").arg(&path).stdin(Stdio::null()).output();
    let listing = listing.with_context(|| format!("cannot run the loader {}", loader.display()))?.stdout;
    let library = |line: &str| Some(PathBuf::from(line.rsplit(" => ").next()?.rsplit_once(" (0x")?.0.trim()));
    let libraries: Vec<_> = String::from_utf8_lossy(&listing)
        .lines()
        .filter_map(library)
        .filter_map(|path| path.canonicalize().ok())
        .collect();
    Ok([vec![path], libraries].concat())
}
