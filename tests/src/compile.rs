//! Builds the programs under `tests/programs`, once for each content and set of flags.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Outcome;
use crate::paths::{in_tests, text, work_folder};

/// Builds a program with `gcc -O2`, or `rustc -O`, and returns its path.
pub fn build(source: &str) -> String {
    Program::new(source).build()
}

/// Builds `target` with the Makefile in `folder`, and returns the folder that `OUT` named.
pub fn make(folder: &str, out: &str, target: &str) -> String {
    let out = work_folder(out);
    let _lock = lock(&out);
    let out = text(&out);
    let arguments = ["-s", "-C", folder, &format!("OUT={out}"), &format!("{out}/{target}")];
    Outcome::of(Command::new("make").args(arguments)).assert_success();
    out
}

/// A C, C++ or Rust source file and the way to build it.
pub struct Program {
    source: PathBuf,
    output: String,
    compiler: String,
    flags: Vec<String>,
}

impl Program {
    /// `source` is absolute, or relative to `tests/programs`.
    pub fn new(source: &str) -> Program {
        let source = Path::new(&in_tests("programs")).join(source);
        let output = text(source.file_stem().expect("a file name").as_ref());
        Program { source, output, compiler: "gcc".into(), flags: Vec::new() }
    }

    /// Chooses `gcc` or `clang`, with any flags after it: `"clang -Os -fno-plt"`.
    pub fn by(mut self, toolchain: &str) -> Program {
        let (compiler, flags) = toolchain.split_once(' ').unwrap_or((toolchain, ""));
        self.compiler = compiler.into();
        self.flags(flags)
    }

    /// Adds flags, separated by spaces.
    pub fn flags(mut self, flags: &str) -> Program {
        self.flags.extend(flags.split_whitespace().map(String::from));
        self
    }

    /// Makes a shared library with this file name and soname.
    pub fn library(mut self, name: &str) -> Program {
        self.output = name.into();
        self.flags(&format!("-shared -fPIC -Wl,-soname,{name}"))
    }

    /// Links a library that was built before, even if nothing refers to it.
    pub fn link(mut self, library: &str) -> Program {
        let folder = text(Path::new(library).parent().expect("a library in a folder"));
        self.flags.extend(["-Wl,--no-as-needed".into(), library.into(), format!("-Wl,-rpath,{folder}")]);
        self
    }

    /// Returns the path of the result, which no test may change.
    pub fn build(&self) -> String {
        let folder = work_folder(&format!("programs/{}-{:016x}", self.output, self.fingerprint()));
        let (output, finished) = (folder.join(&self.output), folder.join("finished"));
        let _lock = lock(&folder);
        if !finished.exists() {
            Outcome::of(self.command().current_dir(&folder).arg("-o").arg(&output)).assert_success();
            File::create(finished).expect("mark the build as finished");
        }
        text(&output)
    }

    fn command(&self) -> Command {
        let language = self.source.extension().and_then(|extension| extension.to_str());
        let mut command = Command::new(match (language, self.compiler.as_str()) {
            (Some("rs"), _) => "rustc",
            (Some("cpp"), "gcc") => "g++",
            (Some("cpp"), "clang") => "clang++",
            (_, compiler) => compiler,
        });
        match language {
            Some("rs") => command.args(["--edition", "2021", "-O"]),
            _ => command.args([
                "-O2",
                "-Wall",
                "-D_GNU_SOURCE",
                "-pthread",
                "-I",
                &in_tests("programs/include"),
            ]),
        };
        if language == Some("cpp") {
            command.arg("-std=c++17");
        }
        command.arg(&self.source).args(&self.flags);
        command
    }

    fn fingerprint(&self) -> u64 {
        let headers = fs::read_dir(in_tests("programs/include")).expect("list the shared headers");
        let mut inputs: Vec<_> = headers.map(|entry| entry.expect("a header").path()).collect();
        inputs.sort();
        inputs.push(self.source.clone());
        let mut hasher = DefaultHasher::new();
        format!("{:?}", self.command()).hash(&mut hasher);
        for input in inputs {
            fs::read(&input).unwrap_or_else(|error| panic!("{}: {error}", input.display())).hash(&mut hasher);
        }
        hasher.finish()
    }
}

/// Keeps other tests, in any process, from building in the folder.
fn lock(folder: &Path) -> File {
    let file = File::open(folder).expect("open the build folder");
    file.lock().expect("lock the build folder");
    file
}
