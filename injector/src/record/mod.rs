//! From records in shared memory to events in a trace.
//!
//! One thread collects: it copies records out and frees their chunks, so the program never waits for the
//! slower work. Another records: it merges the writers by time, pairs entries with returns, applies the
//! rules, and feeds the trace.

mod backlog;
mod calls;
mod collector;
mod events;
mod merge;
mod packing;
mod recorder;
pub mod round;
#[cfg(test)]
mod tests;
pub mod timeline;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Acquire, Ordering::Release};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError};
use itt_analysis::Summary;
use itt_rules::RuleSet;
use itt_trace::Writer;

use crate::hooks::HookId;
use crate::linux::session::Session;
use crate::linux::{self, Priority};
use crate::sampling::{Sampler, Source};
use crate::stacks::Spaces;
use collector::Collector;
use recorder::Recorder;
use round::Notice;
use timeline::Reading;

/// Short enough that a busy thread keeps reusing chunks that are still in the cache.
const BUSY_INTERVAL: Duration = Duration::from_micros(500);
/// The shared memory holds many times what a program can write in this time.
const IDLE_INTERVAL: Duration = Duration::from_millis(4);
const FLUSH_INTERVAL: Duration = Duration::from_millis(250);

pub struct Recording {
    stop: Arc<AtomicBool>,
    sampler: Option<Sampler>,
    collector: JoinHandle<()>,
    recorder: JoinHandle<Work>,
}

pub struct Outcome {
    pub writer: Writer,
    pub summary: Summary,
    pub called: Vec<HookId>,
    pub gaps: Vec<itt_trace::Gap>,
}

impl Recording {
    /// `start` was read before the program began. A backlog is spooled to `folder`.
    pub fn start(
        session: Arc<Session>,
        start: Reading,
        rules: Arc<RuleSet>,
        notices: Receiver<Notice>,
        (spaces, source): (Arc<Spaces>, Option<Box<dyn Source>>),
        sink: (Writer, Summary),
        folder: PathBuf,
    ) -> Self {
        let (producer, consumer) = backlog::new(folder);
        let stop = Arc::new(AtomicBool::new(false));
        let stopping = stop.clone();
        let collector = thread::spawn(move || collect(&session, &notices, producer, &stopping));
        let (sampler, batches) = source.map(|source| Sampler::start(source, spaces.clone())).unzip();
        let mut work =
            Work { recorder: Recorder::new(rules, start, spaces, batches, sink), backlog: consumer };
        let stopping = stop.clone();
        let recorder = thread::spawn(move || {
            linux::set_thread_priority(Priority::Low);
            work.record_until(|| stopping.load(Acquire));
            work
        });
        Self { stop, sampler, collector, recorder }
    }

    /// Takes what has been written so far. The calls that are open then will be unfinished.
    pub fn stop(self) -> Finishing {
        drop(self.sampler);
        self.stop.store(true, Release);
        Finishing { collected: self.collector.join(), recorder: self.recorder }
    }
}

/// What is left is to work off the backlog.
pub struct Finishing {
    collected: thread::Result<()>,
    recorder: JoinHandle<Work>,
}

impl Finishing {
    /// The calling thread does that, since a thread cannot take back the priority that it has given up.
    pub fn wait(self) -> anyhow::Result<Outcome> {
        let joined = self.collected.and(self.recorder.join());
        let mut work =
            joined.map_err(|_| anyhow::anyhow!("the recording failed, and the trace is cut short"))?;
        work.record_until(|| false);
        let ((writer, summary), called, gaps) = work.recorder.finish();
        Ok(Outcome { writer, summary, called, gaps })
    }
}

fn collect(session: &Session, notices: &Receiver<Notice>, mut backlog: backlog::Producer, stop: &AtomicBool) {
    let mut collector = Collector::new(session.shared, session.chunks, &session.identities);
    // The last look but one may find chunks that only the last can put in order.
    let mut looks_left = 2;
    while looks_left > 0 {
        looks_left -= usize::from(stop.load(Acquire));
        let began = Instant::now();
        let mut round = collector.collect(session.clock.read(), backlog.buffer());
        // Taken after the copy, so that a hook's notice is never later than its records, and put first, so
        // that a process is named before it ends.
        round.notices.splice(..0, notices.try_iter());
        if looks_left == 0 {
            round.notices.extend(collector.losses(session.is_intact()).map(Notice::Gap));
        }
        let interval = if round.runs.is_empty() { IDLE_INTERVAL } else { BUSY_INTERVAL };
        backlog.send(round, || stop.load(Acquire));
        collector.sleep(if stop.load(Acquire) {
            Duration::ZERO
        } else {
            interval.saturating_sub(began.elapsed())
        });
    }
}

struct Work {
    recorder: Recorder<(Writer, Summary)>,
    backlog: backlog::Consumer,
}

impl Work {
    /// Also ends when the collector has, and its last round is recorded.
    fn record_until(&mut self, is_time: impl Fn() -> bool) {
        let mut flushed = Instant::now();
        while !is_time() {
            match self.backlog.receive(FLUSH_INTERVAL) {
                Ok(round) => self.backlog.recycle(self.recorder.add(round)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            if flushed.elapsed() > FLUSH_INTERVAL {
                self.recorder.sink().0.flush();
                flushed = Instant::now();
            }
        }
    }
}
