//! Watches threads for the sampler: by perf events, or by ptrace where the system forbids those.

mod blocked;
mod memory;
mod perf;
mod ptrace;
mod space;

pub use memory::read_word;
pub use space::read_space;

use super::process::Pid;
use crate::sampling::{Source, period_of};

/// How much of a stack is copied for a sample.
const STACK_BYTES: usize = 32 << 10;
/// The default rates. A stop by ptrace costs several times what a perf event does.
const PERF_HERTZ: u32 = 1000;
const PTRACE_HERTZ: u32 = 250;

pub struct Subject {
    pub pid: Pid,
    /// It is a child of ours that has yet to become the program.
    pub before_exec: bool,
    pub follow_children: bool,
    /// Whether a process is in the middle of an `exec`, which a tracer would rob of its privileges.
    pub is_starting: Box<dyn Fn(Pid) -> bool + Send>,
}

pub fn open(subject: Subject, hertz: Option<u32>) -> Box<dyn Source> {
    super::raise_descriptor_limit();
    let is_forced = std::env::var_os("ITT_INJECT_SAMPLE_BY_PTRACE").is_some();
    match (!is_forced).then(|| perf::Perf::open(&subject, period_of(hertz.unwrap_or(PERF_HERTZ)))) {
        Some(Ok(perf)) => Box::new(perf),
        _ => Box::new(ptrace::Ptrace::new(subject, period_of(hertz.unwrap_or(PTRACE_HERTZ)))),
    }
}
