//! Samples the call stacks of a program's threads, from outside it.
//!
//! A source in the OS layer reports what threads do. This module unwinds their stacks while the process is
//! still there, and decides how much time each stack stands for.

mod ledger;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use itt_trace::{Gap, Nanos, Timestamp};

use crate::linux::clock::boot_time;
use crate::linux::process::Pid;
use crate::stacks::{Snapshot, Spaces, StackFrame, Unwinder};
use ledger::Ledger;

/// Batches are this far apart at least, since each wakes their receiver.
const BATCH_INTERVAL: Nanos = Nanos(20_000_000);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ThreadId {
    pub pid: Pid,
    pub tid: u32,
}

/// What a source has seen of a thread.
pub enum Sighting {
    Named(String),
    Running {
        snapshot: Snapshot,
        in_kernel: bool,
        /// Time since its last sample that it spent in the kernel, where the source could not look.
        unseen: Nanos,
    },
    Blocked,
    /// Where it has been since it last blocked.
    BlockedAt(Snapshot),
    Woke,
    Ended,
}

/// A way to watch threads. It is used on one thread, and lets go of the program when it is dropped.
pub trait Source: Send {
    /// The time between a running thread's samples.
    fn period(&self) -> Nanos;
    /// Waits until there may be news, and reports it: each thread's in order of time.
    fn look(&mut self, report: &mut dyn FnMut(ThreadId, Timestamp, Sighting));
    /// What it is known to have missed.
    fn gaps(&self) -> Vec<Gap>;
}

#[derive(Clone)]
pub struct StackSample {
    pub weight: Nanos,
    pub blocked: bool,
    /// Innermost first.
    pub stack: Arc<[StackFrame]>,
}

pub enum News {
    Named(String),
    Sample(StackSample),
    Ended,
}

#[derive(Default)]
pub struct Batch {
    /// In order of time.
    pub news: Vec<(Timestamp, ThreadId, News)>,
    /// No later batch has news from before this.
    pub until: Timestamp,
    pub gaps: Vec<Gap>,
}

/// Dropping it ends the sampling, and waits until the program has been let go.
pub struct Sampler {
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Sampler {
    pub fn start(source: Box<dyn Source>, spaces: Arc<Spaces>) -> (Self, Receiver<Batch>) {
        let (stop, (sender, batches)) = (Arc::new(AtomicBool::new(false)), crossbeam_channel::unbounded());
        let stopping = stop.clone();
        let thread = thread::spawn(move || sample(source, Unwinder::new(spaces), &sender, &stopping));
        (Self { stop, thread: Some(thread) }, batches)
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

pub fn period_of(hertz: u32) -> Nanos {
    Nanos((Duration::from_secs(1) / hertz.max(1)).as_nanos() as u64)
}

fn sample(mut source: Box<dyn Source>, unwinder: Unwinder, batches: &Sender<Batch>, stop: &AtomicBool) {
    let mut ledger = Ledger::new(source.period(), unwinder);
    let mut sent = Timestamp(0);
    loop {
        let (is_last, began) = (stop.load(Relaxed), boot_time());
        source.look(&mut |thread, time, sighting| ledger.note(thread, time, sighting));
        if is_last {
            let _ = batches.send(Batch { gaps: source.gaps(), ..ledger.take(boot_time()) });
            return;
        }
        if began.since(sent) >= BATCH_INTERVAL {
            sent = began;
            let _ = batches.send(ledger.take(began));
        }
    }
}
