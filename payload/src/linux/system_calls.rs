//! Reacts to the program's system calls that start or end a thread, a process or a signal handler.

use itt_abi::control::request;
use itt_abi::events::kind;
use itt_abi::probes::system_call::*;

use super::{exec, guard, signals};
use crate::control;
use crate::record::{self, Sharing};

const CLONE_VM: u64 = 0x100;
const CLONE_VFORK: u64 = 0x4000;
const CLONE_SETTLS: u64 = 0x8_0000;

/// Runs just before the call. Returns a result if it has made the call itself.
///
/// # Safety
/// The program is about to make this call.
pub unsafe fn intercept(number: u32, arguments: [u64; 6]) -> Option<u64> {
    match number {
        // SAFETY: the caller's promise.
        EXECVE | EXECVEAT => return unsafe { exec::exec(number, arguments) },
        // SAFETY: the caller's promise.
        RT_SIGACTION => return Some(unsafe { signals::sigaction(arguments) }),
        // SAFETY: the caller's promise.
        RT_SIGPROCMASK => return Some(unsafe { guard::change_mask(arguments) }),
        VFORK => before_clone(CLONE_VM | CLONE_VFORK),
        CLONE => before_clone(arguments[0]),
        // SAFETY: the flags come first in the structure. A null one only asks whether the call exists.
        CLONE3 if arguments[0] != 0 => before_clone(unsafe { (arguments[0] as *const u64).read_unaligned() }),
        EXIT => record::end_thread(),
        EXIT_GROUP => {
            record::event(kind::IMAGE_LEAVING, 0, None);
            if record::has_other_threads() {
                control::notify(request::EXIT);
            }
        }
        _ => {}
    }
    None
}

fn before_clone(flags: u64) {
    record::threads::find_identity();
    if flags & (CLONE_VM | CLONE_SETTLS) == CLONE_VM {
        record::share_identity(if flags & CLONE_VFORK == 0 {
            Sharing::ForGood
        } else {
            Sharing::UntilResumed
        });
    }
}
