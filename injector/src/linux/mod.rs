//! Everything that knows about Linux.

#![allow(unsafe_code)]

pub mod clock;
pub mod conversation;
pub mod debugger;
pub mod identity;
pub mod launch;
pub mod libraries;
pub mod maps;
pub mod payload;
pub mod process;
pub mod program;
pub mod sampling;
pub mod session;
pub mod supervise;
mod witness;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// For threads whose work can wait until the traced program leaves a core free.
pub fn lower_thread_priority() {
    let _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), 19);
}

/// Each live child takes a descriptor to watch. The program must have been started, or it would inherit this.
pub fn raise_descriptor_limit() {
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}
