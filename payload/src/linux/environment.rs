//! Adds the payload to an environment, and takes it out again before the program can look.
//!
//! The program's own variables are never edited. One `LD_PRELOAD` entry goes in front of them, where musl
//! looks, and the same one behind them, where glibc does. It lists the user's preloads, then the payload.

use core::ffi::{CStr, c_char};

use crate::session::payload_path;

const PRELOAD: &[u8] = b"LD_PRELOAD=";

pub type Environment = *mut *const c_char;

/// # Safety
/// `environment` is null, or a list of strings that ends in null.
pub unsafe fn entries<'a>(environment: Environment) -> &'a mut [*const c_char] {
    if environment.is_null() {
        return &mut [];
    }
    // SAFETY: the caller's promise.
    unsafe {
        let count = (0..).take_while(|&i| !(*environment.add(i)).is_null()).count();
        core::slice::from_raw_parts_mut(environment, count)
    }
}

/// Returns the address after the list's terminator, as it was.
///
/// # Safety
/// `environment` is the list on the initial stack, and nothing else reads it meanwhile.
pub unsafe fn remove_preload(environment: Environment) -> Environment {
    const AT_IGNORE: usize = 1;
    // SAFETY: the caller's promise.
    unsafe {
        let count = entries(environment).len();
        let is_ours = |i| CStr::from_ptr(*environment.add(i)).to_bytes().ends_with(payload_path().to_bytes());
        if count >= 2 && is_ours(0) && is_ours(count - 1) {
            for i in 1..count - 1 {
                environment.add(i - 1).write_volatile(*environment.add(i));
            }
            // Runtimes find the auxiliary vector by walking past the list, so the two spare words become
            // an entry of it that means nothing.
            environment.add(count - 2).cast::<[usize; 3]>().write([0, AT_IGNORE, 0]);
        }
        environment.add(count + 1)
    }
}

/// An environment with the payload added, yet to be written out.
pub struct WithPreload<'a> {
    entries: &'a [*const c_char],
    libraries: [&'a [u8]; 2],
}

impl<'a> WithPreload<'a> {
    /// `libraries` ends in the payload.
    ///
    /// # Safety
    /// Each entry is a string.
    pub unsafe fn new(entries: &'a [*const c_char], libraries: &'a [u8]) -> Self {
        // SAFETY: the caller's promise.
        let mut variables = entries.iter().rev().map(|&entry| unsafe { CStr::from_ptr(entry) }.to_bytes());
        let users = variables.find_map(|variable| variable.strip_prefix(PRELOAD)).unwrap_or_default();
        Self { entries, libraries: [users, libraries] }
    }

    pub fn size(&self) -> usize {
        let text: usize = self.libraries.iter().map(|library| library.len() + 1).sum();
        (self.entries.len() + 3) * size_of::<usize>() + PRELOAD.len() + text
    }

    /// # Safety
    /// `memory` is aligned, and has room for [`size`](Self::size) bytes.
    pub unsafe fn write(&self, memory: *mut u8) -> Environment {
        let list: Environment = memory.cast();
        let count = self.entries.len();
        // SAFETY: the caller's promise.
        unsafe {
            let variable = list.add(count + 3).cast::<u8>();
            let mut end = variable;
            let mut append = |text: &[u8]| {
                end.copy_from_nonoverlapping(text.as_ptr(), text.len());
                end = end.add(text.len());
            };
            append(PRELOAD);
            for library in self.libraries.iter().filter(|library| !library.is_empty()) {
                append(library);
                append(b":");
            }
            end.sub(1).write(0);
            list.write(variable.cast());
            list.add(1).copy_from_nonoverlapping(self.entries.as_ptr(), count);
            list.add(count + 1).write(variable.cast());
            list.add(count + 2).write(core::ptr::null());
        }
        list
    }
}
