//! Stands in for the program towards whoever started the injector: passes signals on, stops when the
//! program stops, and ends as it ended.

use std::ffi::c_int;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use super::debugger::FOLLOWING_EXEC;
use super::process::Pid;
use super::witness::Witness;
use crate::sync::lock;

/// The injector's own faults, which it must not block.
const FAULTS: [c_int; 4] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE];
const STOPS: [c_int; 4] = [libc::SIGSTOP, libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];
const INTERRUPTS: [c_int; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];

pub struct Supervisor {
    blocked: libc::sigset_t,
    original_mask: libc::sigset_t,
    original_child_action: libc::sighandler_t,
    witness: Witness,
}

impl Supervisor {
    /// Must be called while the injector has only one thread, so that later ones block signals too.
    pub fn new() -> io::Result<Self> {
        let (blocked, original_mask) = block_signals();
        // SAFETY: this installs no handler. With SIGCHLD ignored, the program's status would be lost.
        let original_child_action = unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
        Ok(Self { blocked, original_mask, original_child_action, witness: Witness::start()? })
    }

    /// For the child, before it becomes the program.
    pub fn restore_signals(&self) {
        // SAFETY: both were returned by the same calls.
        unsafe {
            libc::signal(libc::SIGCHLD, self.original_child_action);
            libc::sigprocmask(libc::SIG_SETMASK, &self.original_mask, std::ptr::null_mut());
        }
    }

    /// Returns nothing if the program is still running at the deadline.
    pub fn wait(&self, program: Pid, deadline: Option<Instant>) -> io::Result<Option<ExitStatus>> {
        loop {
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            let mut raw = 0;
            let undisturbed = lock(&FOLLOWING_EXEC);
            // SAFETY: the pointer is valid.
            let waited =
                unsafe { libc::waitpid(program.0 as c_int, &mut raw, libc::WNOHANG | libc::WUNTRACED) };
            drop(undisturbed);
            match waited {
                -1 => return Err(io::Error::last_os_error()),
                0 if left == Some(Duration::ZERO) => return Ok(None),
                0 => take_signal(&self.blocked, left).iter().for_each(|signal| self.relay(signal, program)),
                _ => match ExitStatus::from_raw(raw).stopped_signal() {
                    Some(signal) if STOPS.contains(&signal) => self.stop_with(program, signal),
                    // The sampler has stopped it.
                    Some(_) => {}
                    None => return Ok(Some(ExitStatus::from_raw(raw))),
                },
            }
        }
    }

    fn relay(&self, signal: &libc::siginfo_t, program: Pid) {
        let (number, program) = (signal.si_signo, program.0 as c_int);
        // SAFETY: the sender's field is valid, or 0, for every signal. The program has not been reaped,
        // so the pid is still its.
        unsafe {
            if number == libc::SIGCHLD {
                return;
            }
            let to_group = self.witness.also_received(number);
            if signal.si_pid() == self.witness.pid() {
                return;
            }
            match (to_group, signal.si_pid() == program) {
                // The program tells its parent something, as an X server does when it is ready.
                (false, true) => libc::kill(libc::getppid(), number),
                (true, from_program) if from_program || libc::getpgid(program) == libc::getpgrp() => 0,
                _ => libc::kill(program, number),
            };
        }
    }

    /// A shell sees its job as stopped only when the injector is.
    fn stop_with(&self, program: Pid, signal: c_int) {
        // The signal that stopped the program is likely to be waiting here too.
        while let Some(pending) = take_signal(&self.blocked, Some(Duration::ZERO)) {
            self.relay(&pending, program);
        }
        // A child that runs on may need the injector before it can continue the program.
        let is_alone = || signal == libc::SIGSTOP && program.has_running_child();
        if program.status().is_stopped() && !is_alone() {
            self.witness.continue_injector_with(program);
            raise(signal);
        }
    }
}

/// Returns the signals that are blocked from now on, and those that were before.
pub fn block_signals() -> (libc::sigset_t, libc::sigset_t) {
    let blocked = signal_set((1..=libc::SIGRTMAX()).filter(|signal| !FAULTS.contains(signal)));
    let mut original = signal_set([]);
    // SAFETY: the sets are valid.
    unsafe { libc::sigprocmask(libc::SIG_BLOCK, &blocked, &mut original) };
    (blocked, original)
}

/// Sleeps, and returns whether the user has asked the injector to finish.
pub fn is_interrupted_within(timeout: Duration) -> bool {
    take_signal(&signal_set(INTERRUPTS), Some(timeout)).is_some()
}

/// Ends the injector as the program ended.
pub fn exit_like(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        // The only core dump should be the program's.
        let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
        raise(signal);
    }
    std::process::exit(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1))
}

/// Takes the signal's default action.
fn raise(signal: c_int) {
    let set = signal_set([signal]);
    // SAFETY: the set is valid, and the injector has no handlers that this could remove.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, std::ptr::null_mut());
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
    }
}

pub(super) fn signal_set(signals: impl IntoIterator<Item = c_int>) -> libc::sigset_t {
    // SAFETY: all zeroes is the empty set, and `sigaddset` checks the number.
    unsafe {
        let mut set = std::mem::zeroed();
        signals.into_iter().for_each(|signal| _ = libc::sigaddset(&mut set, signal));
        set
    }
}

/// Waits for one of these blocked signals.
pub(super) fn take_signal(set: &libc::sigset_t, timeout: Option<Duration>) -> Option<libc::siginfo_t> {
    let timeout = timeout
        .map(|time| libc::timespec { tv_sec: time.as_secs() as _, tv_nsec: time.subsec_nanos().into() });
    // SAFETY: all zeroes is a valid `siginfo_t`, and the pointers are valid or null.
    unsafe {
        let mut signal = std::mem::zeroed();
        let limit = timeout.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
        (libc::sigtimedwait(set, &mut signal, limit) > 0).then_some(signal)
    }
}
