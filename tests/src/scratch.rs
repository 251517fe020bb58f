//! A test's private folder, and the runs made in it.

use std::fs;
use std::ops::Deref;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::rc::Rc;

use tempfile::TempDir;

use crate::paths::{itt_inject, text, work_folder};
use crate::{Outcome, Running, Trace};

/// The file that the tracing methods of [`Scratch`] write.
pub const TRACE_FILE: &str = "out.pftrace";
pub const AS_NOBODY: [&str; 4] = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];

/// `--task NAME` for each name.
pub fn task_options<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    names.into_iter().flat_map(|name| ["--task", name]).collect()
}

/// The working folder of every command that a test runs. It is kept when the test fails.
#[derive(Clone)]
pub struct Scratch(Rc<Folder>);

struct Folder(TempDir);

impl Drop for Folder {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.disable_cleanup(true);
            eprintln!("The test's files are kept in {}", self.0.path().display());
        }
    }
}

impl Default for Scratch {
    fn default() -> Scratch {
        Scratch::new()
    }
}

impl Scratch {
    pub fn new() -> Scratch {
        let folder = TempDir::with_prefix_in("run-", work_folder("scratch"));
        Scratch(Rc::new(Folder(folder.expect("create a scratch folder"))))
    }

    /// A folder with `./tool` and `./app` that any user can work in, and the words that drop root's rights.
    pub fn for_anyone(program: &str) -> (Scratch, &'static [&'static str]) {
        let scratch = Scratch::new();
        scratch.copy(&itt_inject(), "tool");
        scratch.copy(program, "app");
        scratch.run(&["chmod", "777", "."]).assert_success();
        (scratch, if rustix::process::geteuid().is_root() { &AS_NOBODY } else { &[] })
    }

    pub fn path(&self, name: &str) -> String {
        text(&self.0.0.path().join(name))
    }

    /// Writes a file and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        fs::write(&path, content).expect("write a scratch file");
        path
    }

    /// Copies a file here and returns the copy's path.
    pub fn copy(&self, from: &str, name: &str) -> String {
        // Writing it in this process would race with other tests' forks and make `exec` fail with ETXTBSY.
        self.run(&["cp", from, name]).assert_success();
        self.path(name)
    }

    /// Writes an executable file and returns its path.
    pub fn script(&self, name: &str, text: &str) -> String {
        let draft = self.write(&format!("{name}.draft"), text);
        self.run(&["install", &draft, name]).assert_success();
        self.path(name)
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// The names in a subfolder, sorted.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).expect("list a scratch folder");
        let mut names: Vec<_> =
            entries.map(|entry| text(entry.expect("an entry").file_name().as_ref())).collect();
        names.sort();
        names
    }

    /// Lets a test program go on from `checkpoint(name)`.
    pub fn release(&self, name: &str) {
        self.write(name, "");
    }

    pub fn command(&self, argv: &[&str]) -> Command {
        // A test runner started in the background ignores SIGINT, and its children would inherit that.
        let mut command = Command::new("env");
        command.arg("--default-signal").current_dir(self.path("")).stdin(Stdio::null());
        command.env_remove("DEBUGINFOD_URLS").env_remove("LD_LIBRARY_PATH").env("LC_ALL", "C");
        command.env("XDG_CACHE_HOME", work_folder("cache")).args(argv);
        command
    }

    /// Runs a command untraced.
    pub fn run(&self, argv: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(argv))
    }

    /// Runs `itt-inject` with exactly these arguments.
    pub fn tool(&self, arguments: &[&str]) -> Outcome {
        self.run(&[&[itt_inject().as_str()], arguments].concat())
    }

    /// The command that traces `argv` into [`TRACE_FILE`], run through `wrapper` unless that is empty.
    pub fn tracing_command(&self, wrapper: &[&str], options: &[&str], argv: &[&str]) -> Command {
        self.command(&[wrapper, &[&itt_inject(), "-o", TRACE_FILE], options, &["--"], argv].concat())
    }

    pub fn start_tracing(&self, options: &[&str], argv: &[&str]) -> Running {
        Running::start(&mut self.tracing_command(&[], options, argv))
    }

    #[track_caller]
    pub fn finish_tracing(&self, running: Running) -> Recording {
        Recording { run: running.finish(), trace: self.open(TRACE_FILE) }
    }

    #[track_caller]
    pub fn trace(&self, options: &[&str], argv: &[&str]) -> Recording {
        self.finish_tracing(self.start_tracing(options, argv))
    }

    /// Traces with a rules file of this text, named `rules.toml`.
    #[track_caller]
    pub fn trace_rules(&self, rules: &str, argv: &[&str]) -> Recording {
        self.write("rules.toml", rules);
        self.trace(&["--rules", "rules.toml"], argv)
    }

    /// Traces a program that must succeed, with rules that must all take effect.
    #[track_caller]
    pub fn record(&self, rules: &str, argv: &[&str]) -> Trace {
        self.write("rules.toml", rules);
        let recording = self.trace(&["--strict", "--rules", "rules.toml"], argv);
        recording.run.assert_success();
        recording.trace
    }

    /// Runs a program that must succeed, untraced and then traced, and compares the output.
    #[track_caller]
    pub fn trace_unchanged(&self, options: &[&str], argv: &[&str]) -> Recording {
        let untraced = self.run(argv);
        untraced.assert_success();
        let recording = self.trace(options, argv);
        recording.assert_behaves_as(&untraced);
        recording
    }

    pub fn open(&self, trace_file: &str) -> Trace {
        Trace::new(self.clone(), trace_file)
    }
}

/// A traced run. It dereferences to its trace.
pub struct Recording {
    pub run: Outcome,
    pub trace: Trace,
}

impl Recording {
    #[track_caller]
    pub fn assert_behaves_as(&self, untraced: &Outcome) {
        let behaviour = |run: &Outcome| (run.status.code(), run.status.signal(), run.stdout.clone());
        assert!(behaviour(&self.run) == behaviour(untraced), "UNTRACED {untraced}\nTRACED {}", self.run);
    }
}

impl Deref for Recording {
    type Target = Trace;

    fn deref(&self) -> &Trace {
        &self.trace
    }
}
