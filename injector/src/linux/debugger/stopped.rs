//! A process whose threads are all held by ptrace.

use std::ffi::{c_int, c_uint};
use std::io;
use std::time::{Duration, Instant};

use libc::user_regs_struct as Registers;

use super::memory::Memory;
use super::{Error, PATIENCE, permission};
use crate::linux::process::Pid;

/// The kernel's private results for a system call that is to be made again.
pub const RESTART_UNLESS_HANDLED: i64 = -514;
pub const RESTARTS: std::ops::RangeInclusive<i64> = -516..=-512;
pub const RESTART_BY_BLOCK: i64 = -516;

/// The calls that fail with EINTR after any stop, though nothing has happened and they can be made again.
const REPEATABLE: [i64; 22] = {
    use libc::*;
    [
        SYS_epoll_wait,
        SYS_epoll_pwait,
        SYS_epoll_pwait2,
        SYS_rt_sigtimedwait,
        SYS_semop,
        SYS_semtimedop,
        SYS_io_getevents,
        SYS_io_uring_enter,
        SYS_connect,
        SYS_sendfile,
        SYS_accept,
        SYS_accept4,
        SYS_read,
        SYS_readv,
        SYS_recvfrom,
        SYS_recvmsg,
        SYS_recvmmsg,
        SYS_write,
        SYS_writev,
        SYS_sendto,
        SYS_sendmsg,
        SYS_sendmmsg,
    ]
};

pub struct Thread {
    pub tid: Pid,
    pub registers: Registers,
}

impl Thread {
    pub fn new(tid: Pid) -> io::Result<Self> {
        // SAFETY: all zeroes is a valid set of registers.
        let mut thread = Self { tid, registers: unsafe { std::mem::zeroed() } };
        thread.load().map(|()| thread)
    }

    pub fn load(&mut self) -> io::Result<()> {
        // SAFETY: the kernel writes one set of registers.
        unsafe { request(libc::PTRACE_GETREGS, self.tid, 0, &raw mut self.registers as usize) }.map(drop)
    }

    pub fn store(&self) -> io::Result<()> {
        // SAFETY: the kernel reads one set of registers.
        unsafe { request(libc::PTRACE_SETREGS, self.tid, 0, &raw const self.registers as usize) }.map(drop)
    }

    /// If its stop made a system call give up, has it make that call again.
    pub fn repeat_interrupted_call(&mut self) -> io::Result<()> {
        let Registers { rax, orig_rax, .. } = &mut self.registers;
        if *rax as i64 == -i64::from(libc::EINTR) && REPEATABLE.contains(&(*orig_rax as i64)) {
            *rax = RESTART_UNLESS_HANDLED as u64;
            self.store()?;
        }
        Ok(())
    }

    /// Whether it is waiting in a system call, which it will go back to.
    pub fn is_blocked(&self) -> bool {
        self.registers.orig_rax as i64 >= 0 && RESTARTS.contains(&(self.registers.rax as i64))
    }
}

/// Dropping it lets the threads go. A process that a signal had stopped stays stopped.
pub struct Stopped {
    pub pid: Pid,
    pub threads: Vec<Thread>,
    pub memory: Memory,
    pub by_signal: bool,
}

pub enum Stop {
    Interrupted {
        by_signal: bool,
    },
    Signal(c_int),
    SystemCall,
    /// After `exec`, or any other event.
    Event,
    Ended,
}

impl Stopped {
    pub fn stop(pid: Pid) -> Result<Self, Error> {
        let memory = Memory::open(pid).map_err(|error| permission::explain(pid, error))?;
        let mut process = Self { pid, threads: Vec::new(), memory, by_signal: false };
        let mut seen = rustc_hash::FxHashSet::default();
        // A thread may be creating another as it stops, so look until there is no new one.
        loop {
            let (mut waiting, mut refusal) = (Vec::new(), None);
            let new: Vec<_> = pid.threads().into_iter().filter(|&tid| seen.insert(tid)).map(Pid).collect();
            for &tid in &new {
                match seize(tid) {
                    Ok(()) => waiting.push(tid),
                    Err(_) if tid.status().is_dead() => {}
                    Err(error) => refusal = Some(permission::explain(tid, error)),
                }
            }
            // Also after a refusal: only a thread that has stopped can be let go.
            process.await_stops(waiting)?;
            if let Some(refusal) = refusal {
                return Err(refusal);
            } else if new.is_empty() {
                let thread = process.threads.first().ok_or(Error::Ended)?;
                // It may have run another program while it was being stopped.
                process.memory = Memory::open(thread.tid)?;
                return Ok(process);
            }
        }
    }

    /// Looks at all in turn, since one in `exec` stops only once the ends of the others have been seen.
    fn await_stops(&mut self, mut waiting: Vec<Pid>) -> Result<(), Error> {
        let started = Instant::now();
        loop {
            for tid in std::mem::take(&mut waiting) {
                // A first thread that has exited is not reported while others run.
                let is_gone = || started.elapsed() > Duration::from_millis(1) && tid.status().is_dead();
                if !(self.has_stopped(tid)? || tid == self.pid && is_gone()) {
                    waiting.push(tid);
                }
            }
            match waiting.first() {
                None => return Ok(()),
                Some(tid) if started.elapsed() > PATIENCE => return Err(Error::Unstoppable(tid.0)),
                Some(_) => std::thread::sleep(Duration::from_micros(10)),
            }
            if started.elapsed() > Duration::from_millis(10) {
                self.threads.retain(|thread| {
                    !matches!(wait(Some(thread.tid), libc::WNOHANG), Ok(Some((_, Stop::Ended))))
                });
            }
        }
    }

    /// Also true if it has ended.
    fn has_stopped(&mut self, tid: Pid) -> io::Result<bool> {
        match wait(Some(tid), libc::WNOHANG)? {
            Some((_, Stop::Interrupted { by_signal })) => {
                self.by_signal |= by_signal;
                // It may have been killed just now.
                let Ok(mut thread) = Thread::new(tid) else { return Ok(false) };
                if !by_signal {
                    thread.repeat_interrupted_call()?;
                }
                self.threads.push(thread);
                Ok(true)
            }
            // The thread takes its signal, and stops again before the handler's first instruction.
            Some((_, stop @ (Stop::Signal(_) | Stop::SystemCall | Stop::Event))) => {
                let _ = plain(libc::PTRACE_INTERRUPT, tid, 0)
                    .and_then(|()| resume(libc::PTRACE_CONT, tid, &stop));
                Ok(false)
            }
            Some((_, Stop::Ended)) => Ok(true),
            None => Ok(false),
        }
    }

    /// Returns nothing if the `exec` fails. The calling thread must have no children.
    pub fn through_exec(pid: Pid, mut thread: Pid, release: impl FnOnce()) -> Result<Option<Self>, Error> {
        seize(thread).map_err(|error| permission::explain(thread, error))?;
        let mut release = Some(release);
        let mut inside = false;
        while let Some((tid, stop)) = wait(None, 0)? {
            // The thread takes on the process's id as it goes through.
            thread = tid;
            match stop {
                Stop::Ended => break,
                Stop::SystemCall => {
                    let state = Thread::new(thread)?;
                    let is_exec =
                        [libc::SYS_execve, libc::SYS_execveat].contains(&(state.registers.orig_rax as i64));
                    if inside && state.registers.rax == 0 {
                        let memory = Memory::open(pid)?;
                        return Ok(Some(Self { pid, threads: vec![state], memory, by_signal: false }));
                    } else if inside {
                        break;
                    }
                    inside = is_exec;
                }
                _ => {}
            }
            release.take().into_iter().for_each(|release| release());
            resume(libc::PTRACE_SYSCALL, thread, &stop)?;
        }
        let _ = plain(libc::PTRACE_DETACH, thread, 0);
        Ok(None)
    }
}

impl Drop for Stopped {
    fn drop(&mut self) {
        for thread in &self.threads {
            if plain(libc::PTRACE_DETACH, thread.tid, 0).is_err() {
                // It has been killed, and waits for its tracer.
                let _ = wait(Some(thread.tid), libc::WNOHANG);
            }
        }
    }
}

fn seize(tid: Pid) -> io::Result<()> {
    plain(libc::PTRACE_SEIZE, tid, libc::PTRACE_O_TRACESYSGOOD | libc::PTRACE_O_TRACEEXEC)?;
    let _ = plain(libc::PTRACE_INTERRUPT, tid, 0);
    Ok(())
}

/// Lets a thread run on, with the signal that stopped it.
pub fn resume(how: c_uint, tid: Pid, stop: &Stop) -> io::Result<()> {
    plain(how, tid, if let Stop::Signal(signal) = stop { *signal } else { 0 })
}

pub fn plain(kind: c_uint, tid: Pid, number: c_int) -> io::Result<()> {
    // SAFETY: these requests take no pointer.
    unsafe { request(kind, tid, 0, number as usize) }.map(drop)
}

/// # Safety
/// `address` and `data` must be right for the request.
pub unsafe fn request(kind: c_uint, tid: Pid, address: usize, data: usize) -> io::Result<usize> {
    // SAFETY: the caller's promise.
    usize::try_from(unsafe { libc::ptrace(kind, tid.0, address, data) })
        .map_err(|_| io::Error::last_os_error())
}

/// Waits for one thread, or for any that this thread traces. The end of a process is left for its parent.
pub fn wait(tid: Option<Pid>, options: c_int) -> io::Result<Option<(Pid, Stop)>> {
    let wait_for = |tid: Option<Pid>, options| {
        let (kind, id) = tid.map_or((libc::P_ALL, 0), |tid| (libc::P_PID, tid.0));
        // SAFETY: all zeroes is a valid `siginfo_t`, whose child fields the kernel fills in.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            match libc::waitid(kind, id, &mut info, options | libc::__WALL | libc::__WNOTHREAD) {
                0 => Ok((Pid(info.si_pid() as u32), info.si_code, info.si_status())),
                _ => Err(io::Error::last_os_error()),
            }
        }
    };
    let (tid, cause, status) = match wait_for(tid, options | libc::WEXITED | libc::WSTOPPED | libc::WNOWAIT) {
        Ok((Pid(0), ..)) => return Ok(None),
        // Another thread's `exec` has taken it away.
        Err(error) if error.raw_os_error() == Some(libc::ECHILD) => {
            return Ok(tid.map(|tid| (tid, Stop::Ended)));
        }
        waited => waited?,
    };
    if cause != libc::CLD_TRAPPED {
        if tid.status().number("Tgid") != Some(tid.0) {
            wait_for(Some(tid), libc::WEXITED | libc::WNOHANG)?;
        }
        return Ok(Some((tid, Stop::Ended)));
    }
    wait_for(Some(tid), libc::WSTOPPED | libc::WNOHANG)?;
    let stop = match (status >> 8, status & 0xff) {
        (libc::PTRACE_EVENT_STOP, signal) => Stop::Interrupted { by_signal: signal != libc::SIGTRAP },
        (0, signal) if signal == libc::SIGTRAP | 0x80 => Stop::SystemCall,
        (0, signal) => Stop::Signal(signal),
        _ => Stop::Event,
    };
    Ok(Some((tid, stop)))
}
