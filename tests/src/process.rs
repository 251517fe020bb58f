//! Runs commands under a time limit, each in its own process group so that none outlives its test.

use std::fmt;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, WaitIdStatus, kill_process, kill_process_group, waitid,
};

/// Only a hang should reach this, however loaded the machine is.
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// How a command ended and what it printed.
pub struct Outcome {
    pub command: String,
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Outcome {
    /// Runs a command to its end with no input.
    pub fn of(command: &mut Command) -> Outcome {
        Running::start(command.stdin(Stdio::null())).finish()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    #[track_caller]
    pub fn assert_success(&self) -> &Self {
        self.assert_exit(0)
    }

    #[track_caller]
    pub fn assert_exit(&self, code: i32) -> &Self {
        assert_eq!(self.status.code(), Some(code), "{self}");
        self
    }

    #[track_caller]
    pub fn assert_killed_by(&self, signal: Signal) -> &Self {
        assert_eq!(self.status.signal(), Some(signal.as_raw()), "{self}");
        self
    }

    #[track_caller]
    pub fn assert_prints(&self, expected: &str) -> &Self {
        assert_eq!(self.text(), expected, "{self}");
        self
    }

    /// Checks that stdout holds each of the words.
    #[track_caller]
    pub fn assert_lists(&self, words: &[&str]) -> &Self {
        self.assert_holds("stdout", &self.text(), words)
    }

    /// Checks that stderr holds each of the words.
    #[track_caller]
    pub fn assert_says(&self, words: &[&str]) -> &Self {
        self.assert_holds("stderr", &self.stderr, words)
    }

    #[track_caller]
    pub fn assert_silent(&self) -> &Self {
        assert!(self.stderr.is_empty(), "expected nothing on stderr\n{self}");
        self
    }

    /// Checks that the tool gave up with a message, and that the program printed nothing.
    #[track_caller]
    pub fn assert_refused(&self, code: i32, words: &[&str]) -> &Self {
        assert!(!self.stderr.contains("panicked"), "{self}");
        self.assert_exit(code).assert_prints("").assert_says(words)
    }

    #[track_caller]
    fn assert_holds(&self, stream: &str, text: &str, words: &[&str]) -> &Self {
        let text = text.to_lowercase();
        for word in words {
            assert!(text.contains(&word.to_lowercase()), "no {word:?} on {stream}\n{self}");
        }
        self
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Outcome { command, status, stderr, .. } = self;
        write!(f, "$ {command}\n{status}\n--- stdout\n{:.3000}\n--- stderr\n{stderr:.3000}", self.text())
    }
}

/// A started command. Dropping it kills its process group.
pub struct Running {
    command: String,
    child: Child,
    // Files, because a pipe would block while a daemon holds its other end.
    stdout: File,
    stderr: File,
    reaped: bool,
}

impl Running {
    pub fn start(command: &mut Command) -> Running {
        Running::start_session(command.process_group(0))
    }

    /// Starts a command that makes a process group of its own, as `setsid` does.
    pub fn start_session(command: &mut Command) -> Running {
        let capture = || tempfile::tempfile().expect("create a temporary file");
        let share = |file: &File| file.try_clone().expect("duplicate a descriptor");
        let (stdout, stderr) = (capture(), capture());
        let child = command.stdout(share(&stdout)).stderr(share(&stderr)).spawn().unwrap_or_else(|error| {
            panic!("cannot run {command:?}: {error}\ntests/run installs what the tests need.")
        });
        Running { command: format!("{command:?}"), child, stdout, stderr, reaped: false }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).expect("signal the process");
    }

    pub fn signal_group(&self, signal: Signal) {
        kill_process_group(self.pid(), signal).expect("signal the process group");
    }

    pub fn has_ended(&self) -> bool {
        self.end().is_some()
    }

    /// Waits for a line that starts with `prefix` on stdout, and returns the rest of it.
    #[track_caller]
    pub fn await_line(&self, prefix: &str) -> String {
        let find = || {
            let text = text_of(&self.stdout);
            let rest = |line: &str| Some(line.strip_prefix(prefix)?.strip_suffix('\n')?.trim().to_owned());
            text.split_inclusive('\n').find_map(rest)
        };
        self.await_condition(prefix, || find().is_some());
        find().expect("the line was just seen")
    }

    /// Waits for a test program to reach `checkpoint()`, and returns its process id.
    #[track_caller]
    pub fn await_checkpoint(&self, name: &str) -> Pid {
        self.await_line(name).parse().ok().and_then(Pid::from_raw).expect("a process id")
    }

    #[track_caller]
    pub fn await_message(&self, word: &str) {
        self.await_condition(word, || text_of(&self.stderr).to_lowercase().contains(word));
    }

    #[track_caller]
    pub fn await_end(&self) {
        self.await_condition("the end", || self.has_ended());
    }

    /// Waits for the end, then kills whatever is left of the process group.
    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        self.await_end();
        Outcome {
            status: self.reap(),
            command: self.command.clone(),
            stdout: contents(&self.stdout),
            stderr: text_of(&self.stderr),
        }
    }

    #[track_caller]
    fn await_condition(&self, what: &str, mut condition: impl FnMut() -> bool) {
        // After a failure nothing more will be printed, unless by a program that has outlived its tool.
        let failed = || {
            let by_itself = |end: WaitIdStatus| end.terminating_signal() != Some(Signal::KILL.as_raw());
            self.end().is_some_and(|end| end.exit_status() != Some(0) && by_itself(end))
        };
        holds_in_time(|| condition() || failed());
        assert!(
            condition(),
            "waited in vain for {what:?}\n$ {}\n--- stdout\n{:.3000}\n--- stderr\n{:.3000}",
            self.command,
            text_of(&self.stdout),
            text_of(&self.stderr)
        );
    }

    fn end(&self) -> Option<WaitIdStatus> {
        // Leaving it unreaped keeps its id, and so its group's, from being reused.
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        waitid(WaitId::Pid(self.pid()), peek).expect("poll the process")
    }

    fn reap(&mut self) -> ExitStatus {
        // The group is often empty already.
        kill_process_group(self.pid(), Signal::KILL).ok();
        self.reaped = true;
        self.child.wait().expect("wait for the process")
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.reaped {
            self.reap();
        }
    }
}

#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    assert!(holds_in_time(condition), "waited in vain until {what}");
}

/// A field of `/proc/PID/status`, or `None` once the process is gone.
pub fn status_field(pid: Pid, field: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{}/status", pid.as_raw_nonzero())).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(field)?.strip_prefix(':')?.trim().to_owned()))
}

fn holds_in_time(mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > TIME_LIMIT {
            return false;
        }
        // The benchmark times whole commands through this, so it may oversleep by only 1%.
        sleep((start.elapsed() / 100).min(Duration::from_millis(10)));
    }
    true
}

/// Reads without moving the file offset, which the command shares.
fn contents(file: &File) -> Vec<u8> {
    let mut bytes = vec![0; file.metadata().expect("the size of the output").len() as usize];
    file.read_exact_at(&mut bytes, 0).expect("read the output");
    bytes
}

fn text_of(file: &File) -> String {
    String::from_utf8_lossy(&contents(file)).into_owned()
}
