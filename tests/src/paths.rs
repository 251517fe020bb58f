//! Where sources, tools and build products lie.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// A path under `tests/`.
pub fn in_tests(relative: &str) -> String {
    format!("{}/{relative}", env!("CARGO_MANIFEST_DIR"))
}

/// A folder, created if need be, under Cargo's `target/tmp`.
pub fn work_folder(name: &str) -> PathBuf {
    let folder = profile_folder().with_file_name("tmp").join(name);
    fs::create_dir_all(&folder).expect("create a folder under target/tmp");
    folder
}

/// The binary under test: `$ITT_INJECT`, or the one built with this executable's profile.
pub fn itt_inject() -> String {
    let path = env::var_os("ITT_INJECT").map_or_else(|| profile_folder().join("itt-inject"), PathBuf::from);
    match path.canonicalize() {
        Ok(path) => text(&path),
        Err(error) => panic!(
            "{}: {error}\nBuild it with `cargo build -p itt-inject`, or name it in ITT_INJECT.",
            path.display()
        ),
    }
}

pub fn text(path: &Path) -> String {
    path.to_str().expect("a UTF-8 path").to_owned()
}

fn profile_folder() -> PathBuf {
    let executable = env::current_exe().expect("the path of this executable");
    executable.ancestors().nth(2).expect("an executable in PROFILE/deps").to_owned()
}
