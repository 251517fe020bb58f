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
