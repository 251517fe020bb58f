//! Finishes a system call that a sample has cut short.
//!
//! A stop ends a long `write` as a signal would, with part of the data written. A program that handles no
//! signal need not expect that, so the thread is made to transfer the rest before it sees a result.

use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;

use libc::user_regs_struct as Registers;

use crate::linux::debugger::RESTARTS;
use crate::linux::process::Pid;
use crate::linux::sampling::memory;

const SYSCALL_SIZE: u64 = 2;
const MAX_PIECES: u64 = 1024;
/// Linux transfers no more in one call.
const MAX_TRANSFER: u64 = 0x7fff_f000;

pub struct Transfer {
    /// As the call left them, but for the result, which counts all that has been transferred.
    pub outcome: Registers,
    /// The call that transfers one piece.
    template: Registers,
    /// The address and length of what is left, last piece first.
    pieces: Vec<[u64; 2]>,
}

impl Transfer {
    /// Nothing unless the thread is returning from a call that would have gone on.
    pub fn cut_short(thread: Pid, outcome: Registers) -> Option<Self> {
        let Registers { orig_rax: call, rax: done, rdi, rsi, rdx, r10, .. } = outcome;
        if done as i64 <= 0 || done >= MAX_TRANSFER {
            return None;
        }
        let words = |address, count: u64| -> Vec<u64> {
            bytemuck::pod_collect_to_vec(&memory::read(thread, address, 8 * count as usize))
        };
        let vector = |address, count: u64| words(address, 2 * count.min(MAX_PIECES)).as_chunks().0.to_vec();
        let waits_for_all = r10 as i32 & (libc::MSG_WAITALL | libc::MSG_PEEK) == libc::MSG_WAITALL;
        let (file, mut template) = (Descriptor { thread, number: rdi as u32 }, outcome);
        let mut pieces = match call as i64 {
            libc::SYS_write | libc::SYS_sendto if file.waits_for_room() => vec![[rsi, rdx]],
            libc::SYS_recvfrom if waits_for_all && file.is_stream_socket() => vec![[rsi, rdx]],
            libc::SYS_read if done < rdx && file.is_endless() => vec![[rsi, rdx]],
            libc::SYS_getrandom => vec![[rdi, rsi]],
            libc::SYS_writev if file.waits_for_room() => {
                template.orig_rax = libc::SYS_write as u64;
                vector(rsi, rdx)
            }
            libc::SYS_sendmsg if file.waits_for_room() => {
                template = Registers { orig_rax: libc::SYS_sendto as u64, r10: rdx, r8: 0, r9: 0, ..outcome };
                let [_, _, address, count] = words(rsi, 4)[..] else { return None };
                vector(address, count)
            }
            _ => return None,
        };
        pieces.reverse();
        let mut transfer = Self { outcome: Registers { rax: 0, ..outcome }, template, pieces };
        transfer.count(done).then_some(transfer)
    }

    /// The registers with which the thread transfers the next piece.
    pub fn next_call(&self) -> Registers {
        let [address, length] = self.pieces.last().copied().unwrap_or_default();
        let call = self.template.orig_rax;
        let again = Registers {
            rip: self.template.rip.wrapping_sub(SYSCALL_SIZE),
            rax: call,
            orig_rax: u64::MAX,
            ..self.template
        };
        match call as i64 {
            libc::SYS_getrandom => Registers { rdi: address, rsi: length, ..again },
            _ => Registers { rsi: address, rdx: length, ..again },
        }
    }

    /// Takes the result of a piece. Returns whether to go on.
    pub fn note_result(&mut self, result: u64) -> bool {
        RESTARTS.contains(&(result as i64)) || result as i64 > 0 && self.count(result)
    }

    fn count(&mut self, mut bytes: u64) -> bool {
        self.outcome.rax += bytes;
        while let Some([address, length]) = self.pieces.pop() {
            if length > bytes {
                self.pieces.push([address.wrapping_add(bytes), length - bytes]);
                return true;
            }
            bytes -= length;
        }
        false
    }
}

/// On other kinds of file, a short count is the call's own result.
struct Descriptor {
    thread: Pid,
    number: u32,
}

impl Descriptor {
    fn path(&self) -> PathBuf {
        self.thread.proc_path(&format!("fd/{}", self.number))
    }

    fn target(&self) -> String {
        self.path().read_link().unwrap_or_default().to_string_lossy().into_owned()
    }

    fn waits_for_room(&self) -> bool {
        let is_channel = self
            .path()
            .metadata()
            .is_ok_and(|file| file.file_type().is_fifo() || file.file_type().is_socket());
        let is_terminal = || ["/dev/pts/", "/dev/tty"].iter().any(|start| self.target().starts_with(start));
        let blocks = || {
            let facts =
                std::fs::read_to_string(self.thread.proc_path(&format!("fdinfo/{}", self.number))).ok()?;
            let flags = facts.lines().find_map(|line| line.strip_prefix("flags:"))?;
            Some(i32::from_str_radix(flags.trim(), 8).ok()? & libc::O_NONBLOCK == 0)
        };
        (is_channel || is_terminal()) && blocks() == Some(true)
    }

    fn is_stream_socket(&self) -> bool {
        let mut name = [0; 32];
        let length = rustix::fs::getxattr(self.path(), "system.sockprotoname", &mut name).unwrap_or(0);
        ["TCP", "MPTCP", "UNIX-STREAM"].iter().any(|stream| name[..length].starts_with(stream.as_bytes()))
    }

    fn is_endless(&self) -> bool {
        matches!(&*self.target(), "/dev/zero" | "/dev/urandom" | "/dev/random")
    }
}
