//! Looks at a thread through /proc, which shows where it is blocked without waking it.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use itt_symbols::Registers;

use super::memory;
use crate::linux::process::Pid;
use crate::sampling::ThreadId;
use crate::stacks::Snapshot;

/// Changes whenever the thread has run.
type Progress = ([u8; 64], usize);

pub struct Window {
    tid: Pid,
    system_call: File,
    schedule: Option<File>,
    /// At the last look, if the thread was blocked then.
    seen_at: Option<Progress>,
}

pub enum State {
    Running,
    Blocked(Snapshot),
    /// It has not run since the last look.
    StillBlocked,
    /// It has ended, but has not been reaped.
    Dead,
}

impl Window {
    pub fn open(ThreadId { pid, tid }: ThreadId) -> io::Result<Self> {
        let open = |entry| File::open(pid.proc_path(&format!("task/{tid}/{entry}")));
        Ok(Self {
            tid: Pid(tid),
            system_call: open("syscall")?,
            schedule: open("schedstat").ok(),
            seen_at: None,
        })
    }

    pub fn look(&mut self) -> io::Result<State> {
        let earlier = self.seen_at.take();
        let Some(registers) = self.position()? else { return Ok(State::Running) };
        if registers.sp == 0 {
            return Ok(State::Dead);
        }
        let progress = self.progress();
        if progress.is_some() && progress == earlier {
            self.seen_at = progress;
            return Ok(State::StillBlocked);
        }
        let snapshot = memory::snapshot(self.tid, registers);
        // The copy is worthless if the thread ran meanwhile.
        if self.position()? != Some(registers) || self.progress() != progress {
            return Ok(State::Running);
        }
        self.seen_at = progress;
        Ok(State::Blocked(snapshot))
    }

    /// Nothing if it is running. Otherwise the line ends in the stack pointer and the program counter.
    fn position(&self) -> io::Result<Option<Registers>> {
        let mut line = [0; 256];
        let length = self.system_call.read_at(&mut line, 0)?;
        let mut fields = str::from_utf8(&line[..length]).unwrap_or_default().trim_end().rsplit(' ');
        let mut number = || u64::from_str_radix(fields.next()?.strip_prefix("0x")?, 16).ok();
        Ok(number().zip(number()).map(|(pc, sp)| Registers { pc, sp, ..Registers::default() }))
    }

    fn progress(&self) -> Option<Progress> {
        let mut line = [0; 64];
        let length = self.schedule.as_ref()?.read_at(&mut line, 0).ok()?;
        // Some kernels have the file, but keep no statistics.
        (!line.starts_with(b"0 0 0")).then_some((line, length))
    }
}
