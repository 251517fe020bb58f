//! Reads another process's memory without stopping it.

use itt_symbols::Registers;

use super::STACK_BYTES;
use crate::linux::process::Pid;
use crate::stacks::Snapshot;

/// As many of the bytes as lie before the first unreadable page.
pub fn read(thread: Pid, address: u64, length: usize) -> Vec<u8> {
    let mut bytes = Vec::<u8>::with_capacity(length);
    let local = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: length };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: length };
    // SAFETY: the kernel writes at most `length` bytes, for which there is room, and says how many.
    unsafe {
        let copied = libc::process_vm_readv(thread.0 as libc::pid_t, &local, 1, &remote, 1, 0);
        bytes.set_len(copied.max(0) as usize);
    }
    bytes
}

pub fn read_word(pid: Pid, address: u64) -> Option<u64> {
    read(pid.live_thread(), address, 8).first_chunk().copied().map(u64::from_ne_bytes)
}

pub fn snapshot(thread: Pid, registers: Registers) -> Snapshot {
    Snapshot { registers, stack: read(thread, registers.sp, STACK_BYTES) }
}
