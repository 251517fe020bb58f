//! Asks the kernel for a thread's records, and decodes them.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use itt_symbols::Registers;
use itt_trace::{Nanos, Timestamp};
use perf_event_open_sys::bindings::*;
use perf_event_open_sys::{ioctls, perf_event_open};

use crate::linux::process::Pid;
use crate::linux::sampling::STACK_BYTES;
use crate::sampling::ThreadId;
use crate::stacks::Snapshot;

/// In the kernel's numbering: rbx, rbp, rsp, rip, and r11 to r15.
const REGISTERS: u64 = 1 << 1 | 1 << 6 | 1 << 7 | 1 << 8 | 0x1f << 19;

pub enum Record {
    Sample { snapshot: Snapshot, in_kernel: bool },
    SwitchedIn,
    SwitchedOut { preempted: bool },
    Created,
    Named(String),
    Ended,
    Lost(u64),
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub period: Nanos,
    pub from_exec: bool,
    /// Samples are taken while the thread is in the kernel too, which needs a privilege.
    pub in_kernel: bool,
}

/// Covers the thread while it is on this processor, and all threads and processes that it goes on to create.
pub fn open(settings: Settings, thread: Pid, processor: u32) -> io::Result<OwnedFd> {
    let mut attributes = perf_event_attr {
        size: size_of::<perf_event_attr>() as u32,
        type_: PERF_TYPE_SOFTWARE,
        config: PERF_COUNT_SW_CPU_CLOCK.into(),
        sample_type: (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)
            .into(),
        sample_regs_user: REGISTERS,
        sample_stack_user: STACK_BYTES as u32,
        clockid: libc::CLOCK_BOOTTIME,
        ..Default::default()
    };
    attributes.sample_period = settings.period.0;
    attributes.set_use_clockid(1);
    attributes.set_inherit(1);
    attributes.set_task(1);
    attributes.set_comm(1);
    attributes.set_context_switch(1);
    attributes.set_sample_id_all(1);
    attributes.set_exclude_kernel((!settings.in_kernel).into());
    attributes.set_disabled(settings.from_exec.into());
    attributes.set_enable_on_exec(settings.from_exec.into());
    // SAFETY: the attributes state their own size, and the descriptor is new.
    unsafe {
        match perf_event_open(&mut attributes, thread.0 as _, processor as _, -1, PERF_FLAG_FD_CLOEXEC.into())
        {
            ..0 => Err(io::Error::last_os_error()),
            descriptor => Ok(OwnedFd::from_raw_fd(descriptor)),
        }
    }
}

/// Has `event` write to the buffer of `owner`, an event of the same processor.
pub fn redirect(event: &OwnedFd, owner: &OwnedFd) -> io::Result<()> {
    // SAFETY: the request takes a descriptor, and no pointer.
    match unsafe { ioctls::SET_OUTPUT(event.as_raw_fd(), owner.as_raw_fd()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

pub fn decode(bytes: &[u8]) -> Option<(Timestamp, ThreadId, Record)> {
    let words = bytes.as_chunks::<8>().0;
    let word = |index: usize| words.get(index).copied().map(u64::from_ne_bytes);
    let ids = |both: u64| ThreadId { pid: Pid(both as u32), tid: (both >> 32) as u32 };
    let (kind, flags) = (word(0)? as u32, u32::from((word(0)? >> 32) as u16));
    if kind == PERF_RECORD_SAMPLE {
        if word(3)? != u64::from(PERF_SAMPLE_REGS_ABI_64) {
            return None;
        }
        let registers =
            Registers { sp: word(6)?, pc: word(7)?, saved: [5, 4, 9, 10, 11, 12].map(word), r11: word(8) };
        // The room for the stack, the stack, and then how much of the room it fills.
        let filled = word(14 + word(13)? as usize / 8).unwrap_or(0) as usize;
        let stack = bytes.get(14 * 8..)?.get(..filled)?.to_vec();
        let in_kernel = flags & PERF_RECORD_MISC_CPUMODE_MASK == PERF_RECORD_MISC_KERNEL;
        return Some((
            Timestamp(word(2)?),
            ids(word(1)?),
            Record::Sample { snapshot: Snapshot { registers, stack }, in_kernel },
        ));
    }
    // Every other record ends in the thread that was running, and the time.
    let trailer = words.len().checked_sub(2)?;
    let running = ids(word(trailer)?);
    let subject = || Some(ThreadId { pid: Pid(word(1)? as u32), tid: word(2)? as u32 });
    let (thread, record) = match kind {
        PERF_RECORD_SWITCH if flags & PERF_RECORD_MISC_SWITCH_OUT == 0 => (running, Record::SwitchedIn),
        PERF_RECORD_SWITCH => {
            (running, Record::SwitchedOut { preempted: flags & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT != 0 })
        }
        PERF_RECORD_FORK => (subject()?, Record::Created),
        PERF_RECORD_EXIT => (subject()?, Record::Ended),
        PERF_RECORD_COMM => {
            let name = bytes.get(16..)?.split(|&byte| byte == 0).next()?;
            (ids(word(1)?), Record::Named(String::from_utf8_lossy(name).into_owned()))
        }
        PERF_RECORD_LOST => (running, Record::Lost(word(2)?)),
        _ => return None,
    };
    Some((Timestamp(word(trailer + 1)?), thread, record))
}
