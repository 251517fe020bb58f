//! Everything that knows about x86-64.

mod routines;
pub mod signal_frame;

use core::arch::asm;

pub use routines::{anchor_tables, routine_table};

pub fn cycle_count() -> u64 {
    // SAFETY: reading the counter has no effect.
    unsafe { core::arch::x86_64::_rdtsc() }
}

/// Reads from the calling thread's control block.
pub fn thread_word(offset: u64) -> u32 {
    let word;
    // SAFETY: every C library maps a control block there, larger than any offset that is passed.
    unsafe { asm!("mov {:e}, fs:[{}]", lateout(reg) word, in(reg) offset, options(nostack, readonly)) };
    word
}

/// # Safety
/// The arguments must be right for the call.
pub unsafe fn system_call(number: u32, arguments: [u64; 6]) -> u64 {
    let result;
    // SAFETY: the caller's promise.
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") u64::from(number) => result,
            in("rdi") arguments[0],
            in("rsi") arguments[1],
            in("rdx") arguments[2],
            in("r10") arguments[3],
            in("r8") arguments[4],
            in("r9") arguments[5],
            lateout("rcx") _,
            lateout("r11") _,
            options(nostack),
        );
    }
    result
}

unsafe extern "C" {
    fn itt_guarded_copy(destination: *mut u8, length: usize, source: u64) -> bool;
    safe static itt_guarded_load: u8;
    safe static itt_guarded_recovery: u8;
}

/// Returns false if the memory cannot be read. The guard must be open.
pub fn guarded_copy(destination: &mut [u8], source: u64) -> bool {
    // SAFETY: it writes only the destination, and the guard catches a fault.
    unsafe { itt_guarded_copy(destination.as_mut_ptr(), destination.len(), source) }
}

/// Where to go on if the instruction at `pc` faults, if it is that of `guarded_copy`.
pub fn recovery_from(pc: u64) -> Option<u64> {
    (pc == &raw const itt_guarded_load as u64).then_some(&raw const itt_guarded_recovery as u64)
}
