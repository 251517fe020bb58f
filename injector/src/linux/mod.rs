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
#[derive(Clone, Copy)]
pub enum Priority {
    Low = 10,
    Lowest = 19,
}

pub fn set_thread_priority(priority: Priority) {
    let _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), priority as i32);
}

/// Each live child takes a descriptor to watch. The program must have been started, or it would inherit this.
pub fn raise_descriptor_limit() {
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}
