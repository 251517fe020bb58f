//! Watches other processes.

use std::os::fd::OwnedFd;
use std::path::PathBuf;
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

    pub fn threads(self) -> Vec<u32> {
        let entries = std::fs::read_dir(self.proc_path("task")).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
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
