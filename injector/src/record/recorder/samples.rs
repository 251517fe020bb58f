//! Puts the sampler's news among the program's own events.

use std::collections::VecDeque;

use crossbeam_channel::Receiver;
use itt_trace::{Gap, Sample, Sink, Timestamp};
use rustc_hash::FxHashMap;

use super::State;
use crate::record::round::Notice;
use crate::sampling::{Batch, News, ThreadId};
use crate::stacks::Names;

const NEVER: Timestamp = Timestamp(u64::MAX);

pub struct Samples {
    batches: Option<Receiver<Batch>>,
    waiting: VecDeque<(Timestamp, ThreadId, News)>,
    complete_until: Timestamp,
    /// The time of the first that is waiting.
    next: Timestamp,
    /// The threads that the sampler knows, with whether their probes have reported their exit already.
    threads: FxHashMap<ThreadId, bool>,
    names: Names,
    gaps: Vec<Gap>,
}

impl Samples {
    pub fn new(batches: Option<Receiver<Batch>>) -> Self {
        let (waiting, complete_until, threads, names, gaps) = Default::default();
        Self { batches, waiting, complete_until, next: NEVER, threads, names, gaps }
    }

    /// Waits until the sampler has said all that it has to say up to `time`.
    pub fn await_until(&mut self, time: Timestamp) {
        while self.complete_until < time
            && let Some(batch) = self.batches.as_ref().and_then(|batches| batches.recv().ok())
        {
            self.waiting.extend(batch.news);
            self.gaps.extend(batch.gaps);
            self.complete_until = batch.until;
        }
        self.next = self.waiting.front().map_or(NEVER, |(time, ..)| *time);
    }

    pub fn note_exit(&mut self, thread: ThreadId) {
        self.threads.entry(thread).and_modify(|exited| *exited = true);
    }
}

impl<S: Sink> State<S> {
    #[inline]
    pub(super) fn deliver_samples(&mut self, until: Timestamp) {
        if self.samples.next <= until {
            self.deliver_waiting(until);
        }
    }

    pub(super) fn finish_samples(&mut self) {
        self.samples.await_until(NEVER);
        self.deliver_waiting(NEVER);
        for gap in std::mem::take(&mut self.samples.gaps) {
            self.notice(Notice::Gap(gap));
        }
    }

    #[cold]
    fn deliver_waiting(&mut self, until: Timestamp) {
        while let Some((time, thread, news)) = self.samples.waiting.pop_front_if(|(time, ..)| *time <= until)
        {
            self.deliver(time, thread, news);
        }
        self.samples.await_until(Timestamp(0));
    }

    fn deliver(&mut self, time: Timestamp, id: ThreadId, news: News) {
        let ThreadId { pid, tid } = id;
        let has_exited = *self.samples.threads.entry(id).or_default();
        match news {
            News::Ended => {
                self.samples.threads.remove(&id);
                let mut images = self.images.iter().filter(|image| image.id.pid == pid);
                // A thread with probes ends when its last call has.
                if !has_exited && !images.any(|image| image.thread_indices.contains_key(&tid)) {
                    self.end_thread(id);
                }
                if tid == pid.0 {
                    self.spaces.forget(pid);
                }
            }
            _ if has_exited => {}
            News::Named(name) if name.is_empty() => {}
            News::Named(name) => self.announce_name(id, &name),
            News::Sample(_) if self.events.is_paused() => {}
            News::Sample(sample) => {
                let (thread, sink) = (self.thread_key(id), self.events.sink());
                let stack: Vec<_> =
                    sample.stack.iter().map(|frame| self.samples.names.key(frame.place, sink)).collect();
                sink.sample(&Sample {
                    thread,
                    time,
                    weight: sample.weight,
                    blocked: sample.blocked,
                    stack: &stack,
                });
            }
        }
    }
}
