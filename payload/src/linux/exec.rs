//! Follows `exec`.

use core::ffi::CStr;

use itt_abi::control::request;
use itt_abi::events::kind;
use itt_abi::probes::system_call::EXECVEAT;

use super::environment::{self, Environment, WithPreload};
use super::sys;
use crate::control::{self, Conversation};
use crate::record;
use crate::session::{config, payload_path};
use crate::x86_64::system_call;

const AT_FDCWD: u64 = -100i64 as u64;

/// Makes the program's `execve` or `execveat` call, and returns its error, unless it is bound to fail.
///
/// # Safety
/// The arguments are the program's own.
pub unsafe fn exec(number: u32, mut arguments: [u64; 6]) -> Option<u64> {
    let (folder, path, environment) = match number {
        EXECVEAT => (arguments[0], arguments[1], 3),
        _ => (AT_FDCWD, arguments[0], 2),
    };
    if number != EXECVEAT && !sys::exists(path) {
        // Most tries of a PATH search end here, and so does a bad pointer.
        return None;
    }
    let asked = config().follow_children != 0 && path != 0 && record::is_recording();
    // SAFETY: the program passes a path and an environment.
    if asked && let Some(extended) = unsafe { follow(folder, path, arguments[environment] as Environment) } {
        arguments[environment] = extended as u64;
    }
    record::event(kind::IMAGE_LEAVING, 0, None);
    // SAFETY: the program was about to make this call.
    let error = unsafe { system_call(number, arguments) };
    record::event(kind::IMAGE_STAYING, 0, None);
    if asked {
        control::notify(request::EXEC_FAILED);
    }
    Some(error)
}

/// Returns the environment that brings the payload into the new program, if that is the way in.
unsafe fn follow(folder: u64, path: u64, environment: Environment) -> Option<Environment> {
    // SAFETY: the caller's promise.
    if unsafe { environment::only_lists_libraries(environment) } {
        return None;
    }
    let mut conversation = Conversation::open()?;
    // The loader would complain on the program's stderr about a preload that it cannot open.
    let reachable = sys::File::open(payload_path()).is_ok();
    conversation.push(&[sys::gettid().into(), folder, reachable.into()]);
    // SAFETY: the caller's promise.
    conversation.push_text(unsafe { CStr::from_ptr(path as *const _) });
    conversation.ask(request::EXEC)?;
    let mut buffer = [0; 256];
    let libraries = Some(conversation.verdict_text(&mut buffer)).filter(|text| !text.is_empty())?;
    // SAFETY: the caller's promise; the scratch memory is page-aligned and large enough.
    unsafe {
        let extended = WithPreload::new(environment::entries(environment), libraries);
        Some(extended.write(record::scratch(extended.size())?))
    }
}
