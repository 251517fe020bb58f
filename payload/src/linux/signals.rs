//! Shows a signal that arrives in a trampoline as if it had arrived in the program's own code.
//!
//! The kernel is given a numbered thunk in place of each handler. A thunk always stands for the same
//! handler, so there is no state to keep in step across threads or `vfork`. The thunk looks at where the
//! signal arrived and then jumps to the handler, leaving no frame behind.

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use itt_abi::probes::system_call::RT_SIGACTION;
use itt_abi::trampolines::Origin;

use super::guard;
use super::modules::trampolines_at;
use super::unwinders::is_in_payload;
use crate::record::threads::{self, Interrupted};
use crate::x86_64::signal_frame::{self, Context, THUNKS};
use crate::x86_64::system_call;

const SIG_IGN: u64 = 1;
/// The thunks before it stand for the default action, and for ignoring the signal.
const FIRST_HANDLER: usize = 2;
/// SIGILL, SIGTRAP, SIGBUS, SIGFPE and SIGSEGV.
const FAULTS: [u32; 5] = [4, 5, 7, 8, 11];

static HANDLERS: [AtomicU64; THUNKS] = [const { AtomicU64::new(0) }; THUNKS];

/// The kernel's `struct sigaction`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Action {
    pub handler: u64,
    pub flags: u64,
    pub restorer: u64,
    pub mask: u64,
}

/// Makes the program's `rt_sigaction` call.
///
/// # Safety
/// The arguments are the program's own.
pub unsafe fn sigaction([signal, wanted, previous, size, ..]: [u64; 6]) -> u64 {
    // Before the new action takes the place where a disguised one is kept.
    let disguised = guard::asked_for(signal);
    // SAFETY: the C library passes its own copies of both actions, or null.
    unsafe {
        let action = (wanted as *const Action).as_ref().map(|&action| for_kernel(signal, action));
        let wanted = action.as_ref().map_or(0, |action| &raw const *action as u64);
        let result = system_call(RT_SIGACTION, [signal, wanted, previous, size, 0, 0]);
        if let Some(previous) = (previous as *mut Action).as_mut().filter(|_| result == 0) {
            *previous = for_program(*previous, disguised);
        }
        result
    }
}

fn for_kernel(signal: u64, action: Action) -> Action {
    guard::disguise(signal, Action { handler: thunk_for(action.handler), ..action })
}

fn for_program(action: Action, disguised: Action) -> Action {
    match signal_frame::thunk_index(action.handler) {
        Some(..FIRST_HANDLER) => disguised,
        Some(index) => Action { handler: HANDLERS[index].load(Relaxed), ..action },
        None => action,
    }
}

/// Returns the kernel's action, and replaces it if there is a new one.
pub fn exchange(signal: u64, new: Option<&Action>) -> Action {
    let mut old = Action::default();
    // SAFETY: both actions are valid, and every caller's new one does what the program asked for.
    unsafe {
        system_call(
            RT_SIGACTION,
            [signal, new.map_or(0, |new| &raw const *new as u64), &raw mut old as u64, 8, 0, 0],
        )
    };
    old
}

/// Puts thunks in place of the handlers that were installed before the payload came.
pub fn take_over_handlers(handled: u64) {
    replace_actions(handled, for_kernel);
}

pub fn release_handlers(handled: u64) {
    guard::deactivate();
    replace_actions(handled, |signal, action| for_program(action, guard::asked_for(signal)));
}

fn replace_actions(handled: u64, replacement: fn(u64, Action) -> Action) {
    for signal in (1..=64).filter(|signal| handled >> (signal - 1) & 1 != 0) {
        exchange(signal, Some(&replacement(signal, exchange(signal, None))));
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
    (FIRST_HANDLER..THUNKS).find(|&index| claim(&HANDLERS[index])).map_or(handler, signal_frame::thunk)
}

/// Returns the handler to run, if any. `context` is absent if the thunk was called as a function.
pub fn arrive(index: usize, signal: u32, context: Option<&mut Context>) -> Option<u64> {
    if let Some(context) = context {
        if guard::intercept(index, signal.into(), context) {
            return None;
        }
        translate(signal, context);
    }
    Some(HANDLERS[index].load(Relaxed)).filter(|&handler| handler != 0)
}

fn translate(signal: u32, context: &mut Context) -> Option<()> {
    let in_payload = is_in_payload(context.pc);
    context.interrupted = if in_payload { Interrupted::now() } else { Interrupted::NOTHING };
    if in_payload || guard::blocks_on_return(context) {
        // Only so that `depart` runs.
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
    context.interrupted.resume(&mut context.registers);
    context.mark_spent();
    threads::note_faults_allowed(false);
}
