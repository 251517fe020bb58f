//! Everything that knows about Linux.

#![allow(unsafe_code)]

pub mod clock;
pub mod conversation;
pub mod launch;
pub mod maps;
pub mod process;
pub mod program;
pub mod session;
pub mod supervise;
mod witness;

/// For threads whose work can wait until the traced program leaves a core free.
pub fn lower_thread_priority() {
    let _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), 19);
}
