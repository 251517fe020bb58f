//! Shows a signal that arrives in a trampoline as if it had arrived in the program's own code.
//!
//! The kernel is given a numbered thunk in place of each handler. A thunk always stands for the same
//! handler, so there is no state to keep in step across threads or `vfork`. The thunk looks at where the
//! signal arrived and then jumps to the handler, leaving no frame behind.

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use itt_abi::probes::system_call::RT_SIGACTION;
use itt_abi::trampolines::Origin;

use super::modules::trampolines_at;
use super::unwinders::is_in_payload;
use crate::x86_64::signal_frame::{self, Context, THUNKS};
use crate::x86_64::system_call;

const SIG_IGN: u64 = 1;
/// SIGILL, SIGTRAP, SIGBUS, SIGFPE and SIGSEGV.
const FAULTS: [u32; 5] = [4, 5, 7, 8, 11];

static HANDLERS: [AtomicU64; THUNKS] = [const { AtomicU64::new(0) }; THUNKS];

/// The kernel's `struct sigaction`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Action {
    handler: u64,
    _rest: [u64; 3],
}

/// Makes the program's `rt_sigaction` call.
///
/// # Safety
/// The arguments are the program's own.
pub unsafe fn sigaction(mut arguments: [u64; 6]) -> u64 {
    let (wanted, previous) = (arguments[1] as *const Action, arguments[2] as *mut Action);
    // SAFETY: the C library passes its own copies of both actions, or null.
    unsafe {
        let action = wanted.as_ref().map(|&action| Action { handler: thunk_for(action.handler), ..action });
        arguments[1] = action.as_ref().map_or(0, |action| &raw const *action as u64);
        let result = system_call(RT_SIGACTION, arguments);
        if result == 0
            && let Some(previous) = previous.as_mut()
        {
            previous.handler = handler_behind(previous.handler);
        }
        result
    }
}

/// Puts thunks in place of the handlers that were installed before the payload came.
pub fn take_over_handlers(handled: u64) {
    replace_handlers(handled, thunk_for);
}

pub fn release_handlers(handled: u64) {
    replace_handlers(handled, handler_behind);
}

fn replace_handlers(handled: u64, replacement: fn(u64) -> u64) {
    for signal in (1..=64).filter(|signal| handled >> (signal - 1) & 1 != 0) {
        let mut action = Action { handler: 0, _rest: [0; 3] };
        // SAFETY: the action is the kernel's own, with a handler that does the same.
        unsafe {
            system_call(RT_SIGACTION, [signal, 0, &raw mut action as u64, 8, 0, 0]);
            action.handler = replacement(action.handler);
            system_call(RT_SIGACTION, [signal, &raw const action as u64, 0, 8, 0, 0]);
        }
    }
}

fn handler_behind(thunk: u64) -> u64 {
    signal_frame::thunk_index(thunk).map_or(thunk, |index| HANDLERS[index].load(Relaxed))
}

/// Once the thunks have run out, a handler is installed as it is.
fn thunk_for(handler: u64) -> u64 {
    if handler <= SIG_IGN || signal_frame::thunk_index(handler).is_some() {
        return handler;
    }
    let claim = |slot: &AtomicU64| match slot.compare_exchange(0, handler, Relaxed, Relaxed) {
        Ok(_) => true,
        Err(present) => present == handler,
    };
    HANDLERS.iter().position(claim).map_or(handler, signal_frame::thunk)
}

/// Returns the handler to run. `context` is absent if the thunk was called as a function.
pub fn arrive(index: usize, signal: u32, context: Option<&mut Context>) -> u64 {
    if let Some(context) = context {
        translate(signal, context);
    }
    HANDLERS[index].load(Relaxed)
}

fn translate(signal: u32, context: &mut Context) -> Option<()> {
    if is_in_payload(context.pc) {
        // Only so that the frame is marked as spent afterwards.
        context.redirect_unwinders(context.pc, context.sp);
    }
    let block = trampolines_at(context.pc)?;
    let origin = block.origin_at(context.pc)?;
    let original = block.code() + u64::from(origin.original);
    let is_moved =
        origin.flags & Origin::MOVED != 0 && block.address + u64::from(origin.offset) == context.pc;
    context.redirect_unwinders(original, context.sp + u64::from(origin.pushed));
    // Other handlers keep the true context, since one that preempts green threads resumes it elsewhere.
    if is_moved && FAULTS.contains(&signal) {
        context.pc = original;
    }
    Some(())
}

/// Runs after the handler of a translated signal, which may have chosen where to continue.
pub fn depart(context: &mut Context) {
    if context.pc == context.shown_pc {
        context.pc = context.true_pc;
    } else if let Some(moved) =
        trampolines_at(context.true_pc).and_then(|block| block.replacement(context.pc))
    {
        context.pc = moved;
    }
    context.mark_spent();
}
