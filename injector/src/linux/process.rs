//! Watches other processes.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::process::{PidfdFlags, pidfd_open, test_kill_process};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pid(pub u32);

impl Pid {
    pub fn raw(self) -> Option<rustix::process::Pid> {
        rustix::process::Pid::from_raw(self.0.try_into().ok()?)
    }

    pub fn proc_path(self, entry: &str) -> PathBuf {
        format!("/proc/{}/{entry}", self.0).into()
    }

    pub fn thread_name(self, tid: u32) -> Option<String> {
        let name = std::fs::read(self.proc_path(&format!("task/{tid}/comm"))).ok()?;
        Some(String::from_utf8_lossy(name.strip_suffix(b"\n")?).into_owned())
    }

    pub fn program_name(self) -> String {
        file_name(&self.live_thread().proc_path("exe").read_link().unwrap_or_default())
    }

    pub fn command_line(self) -> Vec<String> {
        let text = std::fs::read(self.live_thread().proc_path("cmdline")).unwrap_or_default();
        String::from_utf8_lossy(&text).split_terminator('\0').map(str::to_owned).collect()
    }

    pub fn status(self) -> Status {
        Status(
            std::fs::read(self.proc_path("status"))
                .map(|text| String::from_utf8_lossy(&text).into_owned())
                .unwrap_or_default(),
        )
    }

    /// A thread by which the process can be examined: the first one shows nothing once it has exited.
    pub fn live_thread(self) -> Pid {
        let is_live = |thread: &Pid| thread.proc_path("exe").read_link().is_ok();
        Some(self)
            .filter(is_live)
            .or_else(|| self.threads().into_iter().map(Pid).find(is_live))
            .unwrap_or(self)
    }

    pub fn all() -> Vec<Pid> {
        numbers_in("/proc".into()).into_iter().map(Pid).collect()
    }

    pub fn has_running_child(self) -> bool {
        let mut statuses = Pid::all().into_iter().map(Pid::status);
        statuses
            .any(|status| status.number("PPid") == Some(self.0) && !status.is_stopped() && !status.is_dead())
    }

    pub fn threads(self) -> Vec<u32> {
        numbers_in(self.proc_path("task"))
    }
}

/// The last part of a path as /proc shows it.
pub fn file_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.strip_suffix(" (deleted)").unwrap_or(&name).to_owned()
}

fn numbers_in(folder: PathBuf) -> Vec<u32> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// What /proc says of a process or thread; empty if there is none.
pub struct Status(String);

impl Status {
    pub fn field(&self, name: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).map(str::trim)
    }

    pub fn number(&self, name: &str) -> Option<u32> {
        self.field(name)?.parse().ok()
    }

    /// A set of signals, with signal `n` in bit `n - 1`.
    pub fn signals(&self, name: &str) -> u64 {
        self.field(name).and_then(|set| u64::from_str_radix(set, 16).ok()).unwrap_or(0)
    }

    pub fn is_stopped(&self) -> bool {
        self.field("State").is_some_and(|state| state.starts_with('T'))
    }

    pub fn is_dead(&self) -> bool {
        self.field("State").is_none_or(|state| state.starts_with(['Z', 'X']))
    }
}

pub struct Watch {
    pid: Pid,
    /// Without one, an ended process counts as alive until it is reaped.
    descriptor: Option<OwnedFd>,
}

impl Watch {
    pub fn new(pid: Pid) -> Self {
        Self { pid, descriptor: pid.raw().and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok()) }
    }

    pub fn has_ended(&self) -> bool {
        !wait_for_any([self], Duration::ZERO).is_empty()
    }
}

/// Sleeps until one of the processes has ended, or the time is up. Returns those that have.
pub fn wait_for_any<'a>(watches: impl IntoIterator<Item = &'a Watch>, timeout: Duration) -> Vec<Pid> {
    let (mut ended, mut pids, mut polled) = (Vec::new(), Vec::new(), Vec::new());
    for watch in watches {
        match &watch.descriptor {
            Some(descriptor) => {
                pids.push(watch.pid);
                polled.push(PollFd::new(descriptor, PollFlags::IN));
            }
            None if watch.pid.raw().is_none_or(|pid| test_kill_process(pid) == Err(Errno::SRCH)) => {
                ended.push(watch.pid)
            }
            None => {}
        }
    }
    let timeout = if ended.is_empty() { timeout } else { Duration::ZERO };
    let _ = poll(&mut polled, timeout.try_into().ok().as_ref());
    ended.extend(
        pids.iter().zip(&polled).filter(|(_, entry)| !entry.revents().is_empty()).map(|(pid, _)| pid),
    );
    ended
}
