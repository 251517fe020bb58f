//! Has one stopped thread make system calls and call the payload.
//!
//! The thread runs a stub that ends by putting back its signal mask and registers from its own stack. The
//! injector normally stops it before that and restores them itself; but if the injector is killed, the
//! thread finds its way home alone.

use std::fs::File;
use std::io;

use itt_abi::probes::RED_ZONE;
use libc::user_regs_struct as Registers;

use super::Error;
use super::code::HANDLER_DEPTH;
use super::memory::Memory;
use super::stopped::{self, RESTART_BY_BLOCK, Stop, Stopped, Thread};
use crate::linux::maps::{Address, Maps};
use crate::linux::process::Pid;

std::arch::global_asm!(
    ".section .rodata",
    ".globl itt_divert_stub",
    ".hidden itt_divert_stub",
    "itt_divert_stub:",
    "syscall",
    "jmp 2f",
    "call rax",
    "2: mov r9, rax",
    "mov eax, {rt_sigprocmask}",
    "mov edi, {set_mask}",
    "mov rsi, rsp",
    "mov edx, 0",
    "mov r10d, 8",
    "syscall",
    ".irp register, rax, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11",
    "pop \\register",
    ".endr",
    "ret {skipped}",
    ".org itt_divert_stub + {size}",
    ".text",
    rt_sigprocmask = const libc::SYS_rt_sigprocmask,
    set_mask = const libc::SIG_SETMASK,
    skipped = const RED_ZONE as usize + TEXT_SIZE,
    size = const STUB_SIZE,
);

unsafe extern "C" {
    safe static itt_divert_stub: [u8; STUB_SIZE];
}

const STUB_SIZE: usize = 64;
const SYSCALL_SIZE: u64 = 2;
/// Where the stub calls a function, and where its last system call returns.
const CALL: usize = 4;
const AFTER_CALL: usize = 35;
/// Room on the stack for a text argument.
const TEXT_SIZE: usize = 64;
/// More than the payload's commands use.
const STACK_NEEDED: u64 = 8 << 10;

pub struct Diverted<'a> {
    process: &'a mut Stopped,
    index: usize,
    mask: u64,
    stub: Address,
    /// No signal handler will return to the stub.
    may_erase_stub: bool,
    frame: Address,
    text: Address,
}

impl<'a> Diverted<'a> {
    /// No other diversion may be [under way](is_under_way).
    pub fn new(process: &'a mut Stopped, maps: &Maps) -> Result<Self, Error> {
        // The first thread's end would not be reported, and one that is running may be in a restartable
        // sequence.
        let preference = |(_, thread): &(usize, &Thread)| {
            let sp = Address(thread.registers.rsp);
            let has_room = maps.at(sp).is_some_and(|stack| sp.0 - stack.range.start.0 >= STACK_NEEDED);
            (has_room, thread.tid != process.pid, thread.is_blocked())
        };
        let (index, thread) =
            process.threads.iter().enumerate().max_by_key(preference).ok_or(Error::Ended)?;
        let mut mask = 0;
        // SAFETY: the kernel writes a mask of the size given.
        unsafe { stopped::request(libc::PTRACE_GETSIGMASK, thread.tid, 8, &raw mut mask as usize)? };

        let Registers { mut rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, mut rip, rsp, orig_rax, .. } =
            thread.registers;
        if thread.is_blocked() {
            rax = if rax as i64 == RESTART_BY_BLOCK { libc::SYS_restart_syscall as u64 } else { orig_rax };
            rip -= SYSCALL_SIZE;
        }
        let saved = [mask, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rip];
        let text = Address(rsp.wrapping_sub(u64::from(RED_ZONE) + TEXT_SIZE as u64));
        let frame = Address(text.0.wrapping_sub(size_of_val(&saved) as u64));
        process.memory.write(frame, bytemuck::cast_slice(&saved))?;

        let (stub, is_new) = place_stub(&process.memory, maps)?;
        let may_erase_stub = is_new || {
            let (contexts, _) = process.contexts(maps, Default::default(), HANDLER_DEPTH);
            !contexts.iter().any(|context| (stub..stub.plus(STUB_SIZE)).contains(&context.pc))
        };
        Ok(Self { process, index, mask, stub, may_erase_stub, frame, text })
    }

    pub fn tid(&self) -> Pid {
        self.process.threads[self.index].tid
    }

    pub fn memory(&self) -> &Memory {
        &self.process.memory
    }

    /// The payload tells threads apart by their control block, which a static program does not have at
    /// first. Any memory serves until the program sets its own.
    pub fn lend_control_block(&mut self, memory: Address) -> Result<(), Error> {
        let blocks: rustc_hash::FxHashSet<_> =
            self.process.threads.iter().map(|thread| thread.registers.fs_base).collect();
        if blocks.len() < self.process.threads.len() {
            return Err(Error::BareThreads);
        }
        for thread in self.process.threads.iter_mut().filter(|thread| thread.registers.fs_base == 0) {
            thread.registers.fs_base = memory.0;
        }
        let others = self.process.threads.iter().filter(|thread| thread.tid != self.tid());
        Ok(others.filter(|thread| thread.registers.fs_base == memory.0).try_for_each(Thread::store)?)
    }

    pub fn system_call(&mut self, number: i64, arguments: [u64; 6]) -> Result<u64, Error> {
        match self.run(0, number as u64, arguments, SYSCALL_SIZE as usize)?.rax as i64 {
            error @ -4095..0 => Err(match -error as i32 {
                libc::ENOMEM | libc::EMFILE | libc::ENFILE => Error::NotStarted,
                error => Error::CallRefused(io::Error::from_raw_os_error(error)),
            }),
            result => Ok(result as u64),
        }
    }

    /// The function takes its arguments as a system call does, and preserves all other registers.
    pub fn call(&mut self, function: Address, arguments: [u64; 6]) -> Result<u64, Error> {
        Ok(self.run(CALL, function.0, arguments, AFTER_CALL)?.r9)
    }

    pub fn close(&mut self, descriptor: u64) -> Result<(), Error> {
        self.system_call(libc::SYS_close, [descriptor, 0, 0, 0, 0, 0]).map(drop)
    }

    /// The process makes the file, so it is within its reach whatever its user, root and namespaces.
    pub fn create_memory_file(&mut self, name: &str) -> Result<(u64, File), Error> {
        self.memory().write(self.text, &[name.as_bytes(), &[0]].concat())?;
        let flags = libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING;
        let descriptor = self.system_call(libc::SYS_memfd_create, [self.text.0, flags.into(), 0, 0, 0, 0])?;
        let file =
            File::options().read(true).write(true).open(self.tid().proc_path(&format!("fd/{descriptor}")))?;
        // A process that shares its descriptors could have put any file there for root to write to.
        let is_new = rustix::fs::fcntl_get_seals(&file)
            .is_ok_and(|seals| !seals.contains(rustix::fs::SealFlags::SEAL));
        if is_new && file.metadata()?.len() == 0 { Ok((descriptor, file)) } else { Err(Error::NotStarted) }
    }

    /// Runs the stub from `start` until a system call returns to `end`.
    fn run(
        &mut self,
        start: usize,
        rax: u64,
        [rdi, rsi, rdx, r10, r8, r9]: [u64; 6],
        end: usize,
    ) -> Result<Registers, Error> {
        let (rip, rsp, orig_rax) = (self.stub.plus(start).0, self.frame.0, u64::MAX);
        let original = self.process.threads[self.index].registers;
        let registers = Registers { rax, rdi, rsi, rdx, r10, r8, r9, rip, rsp, orig_rax, ..original };
        let mut thread = Thread { tid: self.tid(), registers };
        thread.store()?;
        self.set_mask(u64::MAX)?;
        let (mut stop, mut entered) = (Stop::Event, false);
        loop {
            stopped::resume(libc::PTRACE_SYSCALL, thread.tid, &stop)?;
            stop = stopped::wait(Some(thread.tid), 0)?.map_or(Stop::Ended, |(_, stop)| stop);
            match stop {
                Stop::SystemCall => {
                    thread.load()?;
                    if thread.registers.rip == self.stub.plus(end).0 && std::mem::replace(&mut entered, true)
                    {
                        return Ok(thread.registers);
                    }
                }
                Stop::Ended => return Err(Error::Ended),
                // Every signal that can be is blocked, so this is a fault of ours. It is not passed on.
                Stop::Signal(signal) if signal != libc::SIGSTOP => return Err(Error::NotStarted),
                _ => {}
            }
        }
    }

    fn set_mask(&self, mask: u64) -> io::Result<()> {
        // SAFETY: the kernel reads a mask of the size given.
        unsafe { stopped::request(libc::PTRACE_SETSIGMASK, self.tid(), 8, &raw const mask as usize) }
            .map(drop)
    }
}

impl Drop for Diverted<'_> {
    fn drop(&mut self) {
        let restored = self.set_mask(self.mask).and_then(|()| self.process.threads[self.index].store());
        if restored.is_ok() && self.may_erase_stub {
            let _ = self.memory().write(self.stub, &[0; STUB_SIZE]);
        }
    }
}

/// Whether a thread that a killed injector diverted has yet to find its way home.
pub fn is_under_way(process: &Stopped, maps: &Maps) -> bool {
    process.threads.iter().map(|thread| Address(thread.registers.rip)).any(|pc| {
        let place = maps.at(pc).map(|mapping| Address(mapping.range.end.0 - STUB_SIZE as u64));
        place.is_some_and(|place| {
            pc >= place && process.memory.read(place, STUB_SIZE).is_ok_and(|bytes| bytes == itt_divert_stub)
        })
    })
}

/// Uses the padding at the end of some code, by preference the vDSO's, which is nobody's file.
fn place_stub(memory: &Memory, maps: &Maps) -> Result<(Address, bool), Error> {
    let vdso = maps.iter().filter(|mapping| mapping.file_name() == "[vdso]");
    for mapping in vdso.chain(maps.iter().filter(|mapping| mapping.executable && mapping.inode != 0)) {
        let place = Address(mapping.range.end.0 - STUB_SIZE as u64);
        match memory.read(place, STUB_SIZE) {
            // A killed injector's.
            Ok(bytes) if bytes == itt_divert_stub => return Ok((place, false)),
            Ok(bytes) if bytes == [0; STUB_SIZE] && memory.write(place, &itt_divert_stub).is_ok() => {
                return Ok((place, true));
            }
            _ => {}
        }
    }
    Err(io::Error::other("the system does not let its code be changed").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stub_has_its_instructions_where_they_are_expected() {
        const SYSCALL: [u8; 2] = [0x0f, 0x05];
        assert_eq!(itt_divert_stub[..2], SYSCALL);
        assert_eq!(itt_divert_stub[CALL..CALL + 2], [0xff, 0xd0]);
        assert_eq!(itt_divert_stub[AFTER_CALL - 2..AFTER_CALL], SYSCALL);
    }
}
