//! Makes a fault in a script's load harmless.
//!
//! That takes a handler for SIGSEGV and SIGBUS, and neither of them blocked. A program's own handler
//! already has a thunk in front of it; where it has none, a thunk stands for the default action. The
//! program's signal mask is never faked: a thread is only remembered to have both signals unblocked until
//! something may have changed that, and a thread that blocks them unblocks them around each script.

use core::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use itt_abi::probes::system_call::RT_SIGPROCMASK;

use super::modules::trampolines_at;
use super::signals::{self, Action};
use super::sys::{self, Masking};
use crate::record::threads;
use crate::x86_64::signal_frame::{self, Context};
use crate::x86_64::{self, system_call};

const SIGBUS: u64 = 7;
const SIGSEGV: u64 = 11;
const BOTH: u64 = 1 << (SIGBUS - 1) | 1 << (SIGSEGV - 1);
const SIG_DFL: u64 = 0;
const SIG_IGN: u64 = 1;

/// Set by the first script that reads memory.
static ACTIVE: AtomicBool = AtomicBool::new(false);
/// What the program has asked for where it has no handler, for each of the two signals.
static ASKED: [[AtomicU64; 4]; 2] = [const { [const { AtomicU64::new(0) }; _] }; _];

fn asked(signal: u64) -> &'static [AtomicU64; 4] {
    &ASKED[usize::from(signal == SIGSEGV)]
}

fn is_guarded(signal: u64) -> bool {
    matches!(signal, SIGBUS | SIGSEGV) && ACTIVE.load(Relaxed)
}

/// Returns the signals that `close` must block again.
pub fn open() -> u64 {
    static INSTALLED: AtomicBool = AtomicBool::new(false);
    if !INSTALLED.load(Relaxed) || !ACTIVE.load(Relaxed) {
        ACTIVE.store(true, Relaxed);
        [SIGBUS, SIGSEGV].into_iter().for_each(cover_default);
        INSTALLED.store(true, Relaxed);
    }
    let blocked = sys::change_mask(Masking::Unblock, BOTH) & BOTH;
    threads::note_faults_allowed(blocked == 0);
    blocked
}

pub fn close(blocked: u64) {
    sys::change_mask(Masking::Block, blocked);
    threads::note_faults_allowed(false);
}

/// Makes the program's `rt_sigprocmask` call.
///
/// # Safety
/// The arguments are the program's own.
pub unsafe fn change_mask(arguments: [u64; 6]) -> u64 {
    // Before, for a handler that runs as the call returns; and after, for one that ran just before it.
    threads::note_faults_allowed(false);
    // SAFETY: the caller's promise.
    let result = unsafe { system_call(RT_SIGPROCMASK, arguments) };
    threads::note_faults_allowed(false);
    result
}

/// Puts a thunk in place of the default action, if that is what the signal has.
fn cover_default(signal: u64) {
    let present = signals::exchange(signal, None);
    if present.handler <= SIG_IGN {
        let replaced = signals::exchange(signal, Some(&disguise(signal, present)));
        // Another thread may have been quicker.
        if replaced.handler > SIG_IGN {
            signals::exchange(signal, Some(&replaced));
        }
    }
}

/// What the kernel is given when the program asks for this action.
pub fn disguise(signal: u64, action: Action) -> Action {
    const SA_SIGINFO_RESTORER_RESTART: u64 = 0x1400_0004;
    if action.handler > SIG_IGN || !is_guarded(signal) {
        return action;
    }
    asked(signal)
        .iter()
        .zip([action.handler, action.flags, action.restorer, action.mask])
        .for_each(|(kept, word)| kept.store(word, Relaxed));
    let (handler, restorer) = (signal_frame::thunk(action.handler as usize), signal_frame::plain_restorer());
    Action { handler, flags: SA_SIGINFO_RESTORER_RESTART, restorer, mask: 0 }
}

/// The action that `disguise` last hid.
pub fn asked_for(signal: u64) -> Action {
    let [handler, flags, restorer, mask] = asked(signal).each_ref().map(|word| word.load(Relaxed));
    Action { handler, flags, restorer, mask }
}

pub fn deactivate() {
    ACTIVE.store(false, Relaxed);
}

/// Looks at a signal that has come through this thunk. Returns true if it is not for the program's handler.
pub fn intercept(thunk: usize, signal: u64, context: &mut Context) -> bool {
    threads::note_faults_allowed(false);
    if !is_guarded(signal) {
        return false;
    }
    let recovery =
        x86_64::recovery_from(context.pc).or_else(|| trampolines_at(context.pc)?.recovery_from(context.pc));
    if let Some(recovery) = recovery {
        context.pc = recovery;
        context.mark_spent();
        // A handler that was to run only once has not run.
        let present = signals::exchange(signal, None);
        if present.handler == SIG_DFL {
            signals::exchange(signal, Some(&Action { handler: signal_frame::thunk(thunk), ..present }));
        }
    } else if thunk as u64 > SIG_IGN {
        cover_default(signal);
        return false;
    } else if thunk as u64 == SIG_DFL || context.is_fault() {
        signals::exchange(signal, Some(&Action::default()));
        sys::raise_again(signal, &context.information);
    }
    true
}

/// Whether the thread will have either signal blocked once this handler returns.
pub fn blocks_on_return(context: &Context) -> bool {
    context.mask & BOTH != 0 && ACTIVE.load(Relaxed)
}
