//! Shows a signal that arrives in a trampoline as if it had arrived in the program's own code.
//!
//! The kernel is given a numbered thunk in place of each handler. A thunk always stands for the same
//! handler, so there is no state to keep in step across threads or `vfork`. The thunk looks at where the
//! signal arrived and then jumps to the handler, leaving no frame behind.

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use itt_abi::probes::Origin;
use itt_abi::probes::system_call::RT_SIGACTION;

use super::modules::trampolines_at;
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
            && let Some(index) = signal_frame::thunk_index(previous.handler)
        {
            previous.handler = HANDLERS[index].load(Relaxed);
        }
        result
    }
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
    let trampolines = trampolines_at(context.pc)?;
    let offset = (context.pc - trampolines.address) as u32;
    let following = trampolines.origins.partition_point(|origin| origin.offset <= offset);
    let origin = trampolines.origins.get(following.checked_sub(1)?)?;
    let original = trampolines.code.wrapping_add(origin.original.into());
    context.redirect_unwinders(original, context.sp + u64::from(origin.pushed));
    // Other handlers keep the true context, since one that preempts green threads resumes it elsewhere.
    if FAULTS.contains(&signal) && origin.flags & Origin::MOVED != 0 && origin.offset == offset {
        context.pc = original;
    }
    Some(())
}

/// Runs after the handler of a translated signal, which may have chosen where to continue.
pub fn depart(context: &mut Context) {
    if context.pc == context.shown_pc {
        context.pc = context.true_pc;
    } else if let Some(trampolines) = trampolines_at(context.true_pc) {
        let wanted = context.pc.wrapping_sub(trampolines.code);
        let replaces =
            |origin: &&Origin| origin.flags & Origin::REPLACES != 0 && wanted == origin.original.into();
        if let Some(origin) = trampolines.origins.iter().find(replaces) {
            context.pc = trampolines.address + u64::from(origin.offset);
        }
    }
}
