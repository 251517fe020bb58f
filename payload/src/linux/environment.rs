//! Adds the payload to an environment, and takes it out again before the program can look.
//!
//! The program's own variables are never edited. One `LD_PRELOAD` entry goes last, where glibc looks. The
//! same one goes before the user's own, where musl looks, or else last too: a program that sets its title
//! expects its variables to follow its arguments in memory. It lists the user's preloads, then the payload.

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
        if let Some(first) =
            (0..count).find(|&i| is_ours(i)).filter(|&first| first < count - 1 && is_ours(count - 1))
        {
            for i in first + 1..count - 1 {
                environment.add(i - 1).write_volatile(*environment.add(i));
            }
            // Runtimes find the auxiliary vector by walking past the list, so the two spare words become
            // an entry of it that means nothing.
            environment.add(count - 2).cast::<[usize; 3]>().write([0, AT_IGNORE, 0]);
        }
        environment.add(count + 1)
    }
}

/// Whether this is `ldd` at work. No program runs then, and scripts read the list.
///
/// # Safety
/// As for [`entries`].
pub unsafe fn only_lists_libraries(environment: Environment) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        entries(environment)
            .iter()
            .any(|&entry| CStr::from_ptr(entry).to_bytes() == b"LD_TRACE_LOADED_OBJECTS=1")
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
            let is_users = |&entry: &*const c_char| CStr::from_ptr(entry).to_bytes().starts_with(PRELOAD);
            let first = self.entries.iter().position(is_users).unwrap_or(count);
            list.copy_from_nonoverlapping(self.entries.as_ptr(), first);
            list.add(first).write(variable.cast());
            list.add(first + 1).copy_from_nonoverlapping(self.entries.as_ptr().add(first), count - first);
            list.add(count + 1).write(variable.cast());
            list.add(count + 2).write(core::ptr::null());
        }
        list
    }
}
