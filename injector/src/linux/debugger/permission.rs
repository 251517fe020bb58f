//! Finds out why a process may not be debugged, in terms of what the user can do about it.

use std::fs::File;
use std::io;

use rustix::process::geteuid;

use super::Error;
use crate::linux::process::Pid;
use crate::linux::program;

/// What can be known without touching the process.
pub fn check(pid: Pid) -> Result<(), Error> {
    let live = pid.live_thread();
    match pid.status().number("Tgid") {
        None => Err(Error::NoProcess),
        Some(process) if process != pid.0 => Err(Error::Thread(process)),
        _ if live.status().is_dead() => Err(Error::Zombie),
        _ if live.status().number("Kthread") == Some(1) => Err(Error::KernelThread),
        _ => {
            let file = File::open(live.proc_path("exe")).map_err(|error| explain(pid, error))?;
            let (_, program) = program::inspect_file(&file)?;
            if program.interpreter().is_none() && !program.is_static() {
                return Err(Error::RunByLoader);
            }
            tracer_of(live).map_or(Ok(()), Err)
        }
    }
}

fn tracer_of(thread: Pid) -> Option<Error> {
    let tracer = Pid(thread.status().number("TracerPid").filter(|&tracer| tracer != 0)?);
    Some(Error::Debugged(format!("{}, pid {}", tracer.thread_name(tracer.0).unwrap_or_default(), tracer.0)))
}

pub fn explain(thread: Pid, error: io::Error) -> Error {
    let status = thread.status();
    let own = geteuid().as_raw().to_string();
    let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope")
        .ok()
        .and_then(|text| text.trim().parse().ok());
    match tracer_of(thread) {
        _ if status.is_dead() => Error::Ended,
        Some(debugged) => debugged,
        _ if error.kind() != io::ErrorKind::PermissionDenied => error.into(),
        _ if !geteuid().is_root()
            && status.field("Uid").is_some_and(|ids| ids.split_whitespace().any(|id| id != own)) =>
        {
            Error::OtherUser
        }
        _ => yama(scope.unwrap_or(0), geteuid().is_root()).unwrap_or(Error::Forbidden(error)),
    }
}

fn yama(scope: u32, is_root: bool) -> Option<Error> {
    match scope {
        1 | 2 if !is_root => {
            Some(Error::Yama(scope, "run itt-inject as root, or have the administrator set it to 0"))
        }
        3.. => Some(Error::Yama(scope, "only a reboot can change that")),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn yama_is_blamed_only_when_it_applies() {
        let blamed = [(0, false), (1, false), (2, false), (2, true), (3, true)]
            .map(|(scope, root)| yama(scope, root).is_some());
        assert_eq!(blamed, [false, true, true, false, true]);
        assert!(yama(1, false).is_some_and(|error| error.to_string().contains("ptrace_scope is 1")));
    }
}
