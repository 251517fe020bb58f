//! The thunks that stand for signal handlers, and the frame that the kernel gives them.

use core::arch::global_asm;
use core::mem::offset_of;

use crate::linux::signals;
use crate::record::threads::Interrupted;

pub const THUNKS: usize = 256;
const THUNK_SIZE: u64 = 16;
const RT_SIGRETURN: u32 = 15;

/// The kernel's `rt_sigframe`, as far as it is used.
#[repr(C)]
pub struct Context {
    /// Where the handler returns to.
    restorer: u64,
    _flags: u64,
    /// The kernel writes 0 here, and never reads it.
    link: u64,
    _stack: [u64; 3],
    /// r8 to r15, rdi, rsi, rbp, rbx, rdx, rax, rcx.
    pub registers: [u64; 15],
    pub sp: u64,
    pub pc: u64,
    _state: [u64; 7],
    /// The kernel reserves eight words here and does not use them.
    pub true_pc: u64,
    pub shown_pc: u64,
    shown_sp: u64,
    /// Set if the signal interrupted a probe.
    pub interrupted: Interrupted,
    _reserved: [u64; 4],
    /// The signals that will be blocked after the handler.
    pub mask: u64,
    /// Filled in only for a handler that asks for it.
    pub information: [u32; 32],
}

unsafe extern "C" {
    safe static itt_signal_thunks: u8;
    safe static itt_signal_restorer: u8;
    safe static itt_plain_restorer: u8;
}

pub fn thunk(index: usize) -> u64 {
    &raw const itt_signal_thunks as u64 + index as u64 * THUNK_SIZE
}

pub fn thunk_index(address: u64) -> Option<usize> {
    Some((address.wrapping_sub(thunk(0)) / THUNK_SIZE) as usize).filter(|&index| index < THUNKS)
}

pub fn plain_restorer() -> u64 {
    &raw const itt_plain_restorer as u64
}

impl Context {
    /// Whether the kernel raised the signal, rather than some process.
    pub fn is_fault(&self) -> bool {
        self.information[2] as i32 > 0
    }

    /// Tells the injector, which searches stacks for these frames, that this one is no longer in use.
    pub fn mark_spent(&mut self) {
        self.link = 1;
    }

    /// Makes the handler return through a frame that unwinds to this place.
    pub fn redirect_unwinders(&mut self, pc: u64, sp: u64) {
        (self.true_pc, self.shown_pc, self.shown_sp) = (self.pc, pc, sp);
        self.restorer = &raw const itt_signal_restorer as u64;
    }
}

extern "C" fn arrive(signal: u32, index: usize, ucontext: u64, stack: *mut Context) -> u64 {
    // SAFETY: only the kernel passes a context that lies directly above the return address.
    let context = (ucontext == stack as u64 + 8).then(|| unsafe { &mut *stack });
    extern "C" fn nothing() {}
    signals::arrive(index, signal, context).unwrap_or(nothing as *const () as u64)
}

extern "C" fn depart(context: &mut Context) {
    signals::depart(context);
}

global_asm!(
    include_str!("signal_frame.s"),
    arrive = sym arrive,
    depart = sym depart,
    THUNKS = const THUNKS,
    RT_SIGRETURN = const RT_SIGRETURN,
    // From the stack pointer after the handler has returned.
    REGISTERS = const offset_of!(Context, registers) - 8,
    SHOWN_PC = const offset_of!(Context, shown_pc) - 8,
    SHOWN_SP = const offset_of!(Context, shown_sp) - 8,
);
