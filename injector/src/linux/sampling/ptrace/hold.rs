//! Holds one thread for as long as a sample takes. At all other times nothing traces it.
//!
//! A stop is detected by asking the thread rather than by waiting, since the supervisor's wait for the
//! program may take the notification.

use std::ffi::c_int;
use std::io;

use itt_symbols::Registers;

use super::transfer::Transfer;
use crate::linux::debugger::{Thread, plain, request};
use crate::linux::process::Pid;
use crate::linux::sampling::memory;
use crate::sampling::ThreadId;
use crate::stacks::Snapshot;

pub struct Hold {
    pub id: ThreadId,
    /// With whether the thread is inside the call that transfers a piece.
    transfer: Option<(Transfer, bool)>,
}

pub enum Progress {
    /// The thread has yet to stop.
    Waiting,
    /// It is finishing a call that the stop cut short.
    Transferring,
    Released {
        /// It takes part in a stop of its whole process.
        by_job_control: bool,
    },
}

enum Stop {
    Interrupt,
    JobControl,
    SystemCall,
    Signal(c_int),
}

impl Hold {
    pub fn begin(id: ThreadId) -> io::Result<Self> {
        plain(libc::PTRACE_SEIZE, Pid(id.tid), libc::PTRACE_O_TRACESYSGOOD)?;
        let hold = Self { id, transfer: None };
        hold.interrupt();
        Ok(hold)
    }

    pub fn interrupt(&self) {
        let _ = plain(libc::PTRACE_INTERRUPT, Pid(self.id.tid), 0);
    }

    pub fn is_transferring(&self) -> bool {
        self.transfer.is_some()
    }

    /// Takes the sample if the thread has stopped. With `give_up`, a transfer is left as far as it has got.
    pub fn advance(&mut self, give_up: bool, sample: impl FnOnce(Snapshot, bool)) -> Progress {
        let tid = Pid(self.id.tid);
        let Some((stop, mut thread)) = stop_of(tid).and_then(|stop| Some((stop, Thread::new(tid).ok()?)))
        else {
            return Progress::Waiting;
        };
        let signal = if let Stop::Signal(signal) = stop { signal } else { 0 };
        if self.transfer.is_none() {
            let all = thread.registers;
            let saved = [all.rbp, all.rbx, all.r12, all.r13, all.r14, all.r15].map(Some);
            sample(
                memory::snapshot(tid, Registers { pc: all.rip, sp: all.rsp, saved, r11: Some(all.r11) }),
                all.orig_rax as i64 >= 0,
            );
            if !matches!(stop, Stop::JobControl) {
                let _ = thread.repeat_interrupted_call();
                self.transfer = Transfer::cut_short(tid, all).map(|transfer| (transfer, false));
            }
        }
        if let Some((transfer, inside)) = &mut self.transfer {
            let goes_on = match stop {
                Stop::SystemCall if !std::mem::replace(inside, !*inside) => {
                    let _ = plain(libc::PTRACE_SYSCALL, tid, 0);
                    return Progress::Transferring;
                }
                Stop::SystemCall => transfer.note_result(thread.registers.rax),
                Stop::Interrupt => true,
                // These cut the call short in an untraced thread too.
                Stop::JobControl => false,
                Stop::Signal(signal) => tid.status().signals("SigCgt") >> (signal - 1) & 1 == 0,
            } && !give_up;
            thread.registers = if goes_on { transfer.next_call() } else { transfer.outcome };
            let _ = thread.store();
            if goes_on {
                let _ = plain(libc::PTRACE_SYSCALL, tid, signal);
                return Progress::Transferring;
            }
        }
        match plain(libc::PTRACE_DETACH, tid, signal) {
            Ok(()) => Progress::Released { by_job_control: matches!(stop, Stop::JobControl) },
            // It has been killed.
            Err(_) => Progress::Waiting,
        }
    }

    /// For a thread that does not stop: whether it has ended, and nothing more waits for its tracer.
    pub fn is_over(&mut self) -> bool {
        let (tid, own) = (Pid(self.id.tid), Some(rustix::thread::gettid().as_raw_pid() as u32));
        let status = tid.status();
        if status.number("TracerPid") != own {
            // An `exec` gives the thread its process's id.
            self.id.tid = self.id.pid.0;
            return tid == self.id.pid || self.id.pid.status().number("TracerPid") != own;
        }
        let is_program = tid == self.id.pid && status.number("PPid") == Some(std::process::id());
        // SAFETY: no status is asked for. This passes a process on to its parent; the program's is the supervisor.
        status.is_dead()
            && (is_program
                || unsafe {
                    libc::waitpid(tid.0 as c_int, std::ptr::null_mut(), libc::WNOHANG | libc::__WALL)
                } != 0)
    }
}

fn stop_of(tid: Pid) -> Option<Stop> {
    // SAFETY: all zeroes is a valid `siginfo_t`, and the kernel writes one.
    let cause = unsafe {
        let mut cause: libc::siginfo_t = std::mem::zeroed();
        request(libc::PTRACE_GETSIGINFO, tid, 0, &raw mut cause as usize).ok().map(|_| cause)?
    };
    Some(match (cause.si_code >> 8, cause.si_signo) {
        (libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => Stop::Interrupt,
        (libc::PTRACE_EVENT_STOP, _) => Stop::JobControl,
        (_, libc::SIGTRAP) if cause.si_code == libc::SIGTRAP | 0x80 => Stop::SystemCall,
        (_, signal) => Stop::Signal(signal),
    })
}
