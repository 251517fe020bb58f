//! Transforms blocks on worker threads and hands them back in order, without ever waiting for a worker.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;

use crossbeam_channel::Sender;

const MAX_PENDING: usize = 16;
/// A block takes about as long to transform as to produce or consume, so more would idle.
const MAX_WORKERS: usize = 3;

pub struct Pipeline<T> {
    transform: fn(&[u8]) -> T,
    pending: VecDeque<Arc<Job<T>>>,
    workers: Option<Sender<Arc<Job<T>>>>,
    spare_input: Vec<u8>,
}

struct Job<T> {
    input: Vec<u8>,
    claimed: AtomicBool,
    output: OnceLock<T>,
}

impl<T> Job<T> {
    /// Does the job unless another thread has begun it.
    fn try_run(&self, transform: fn(&[u8]) -> T) -> bool {
        !self.claimed.swap(true, Ordering::Relaxed) && self.output.set(transform(&self.input)).is_ok()
    }
}

impl<T: Send + Sync + 'static> Pipeline<T> {
    pub fn new(transform: fn(&[u8]) -> T) -> Self {
        Pipeline { transform, pending: VecDeque::new(), workers: None, spare_input: Vec::new() }
    }

    /// The workers end when the pipeline is dropped.
    pub fn start_workers(&mut self, on_start: fn()) {
        let (sender, receiver) = crossbeam_channel::bounded::<Arc<Job<T>>>(MAX_PENDING);
        let other_cores = thread::available_parallelism().map_or(0, |cores| cores.get() - 1);
        for _ in 0..other_cores.min(MAX_WORKERS) {
            let (jobs, transform) = (receiver.clone(), self.transform);
            // If no thread can be had, the jobs fall to the pipeline's owner.
            let _ = thread::Builder::new().name("itt-zlib".into()).spawn(move || {
                on_start();
                for job in jobs {
                    job.try_run(transform);
                }
            });
        }
        self.workers = Some(sender);
    }

    /// The memory of a finished block, to build the next one in.
    pub fn spare_input(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.spare_input)
    }

    pub fn push(&mut self, input: Vec<u8>) {
        let job = Arc::new(Job { input, claimed: AtomicBool::new(false), output: OnceLock::new() });
        if self.workers.as_ref().is_none_or(|workers| workers.try_send(Arc::clone(&job)).is_err()) {
            job.try_run(self.transform);
        }
        self.pending.push_back(job);
    }

    /// Whether the oldest block is finished, or must be now to keep memory bounded.
    pub fn is_due(&self) -> bool {
        self.pending.len() >= MAX_PENDING
            || self.pending.front().is_some_and(|job| job.output.get().is_some())
    }

    /// Gives the oldest block's result to `consume`. While a worker has that block, this thread does the
    /// others; when none is left it does that one too, since the worker may be getting no processor time.
    pub fn pop<R>(&mut self, consume: impl FnOnce(&T) -> R) -> Option<R> {
        let oldest = self.pending.pop_front()?;
        oldest.try_run(self.transform);
        while oldest.output.get().is_none() && self.pending.iter().any(|job| job.try_run(self.transform)) {}
        let result = match oldest.output.get() {
            Some(output) => consume(output),
            None => consume(&(self.transform)(&oldest.input)),
        };
        if let Some(job) = Arc::into_inner(oldest) {
            self.spare_input = job.input;
        }
        Some(result)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes_blocks_in_order(mut pipeline: Pipeline<u8>) {
        let mut results = Vec::new();
        for number in 0..=255 {
            pipeline.push(vec![number]);
            while pipeline.is_due() {
                pipeline.pop(|&result| results.push(result));
            }
            assert!(pipeline.pending.len() < MAX_PENDING);
        }
        while pipeline.pop(|&result| results.push(result)).is_some() {}
        assert_eq!(results, Vec::from_iter(0..=255));
    }

    #[test]
    fn with_workers() {
        let mut pipeline = Pipeline::new(|block| block[0]);
        pipeline.start_workers(|| {});
        passes_blocks_in_order(pipeline);
    }

    #[test]
    fn with_workers_that_never_finish() {
        let mut pipeline = Pipeline::new(|block| {
            while thread::current().name() == Some("itt-zlib") {
                thread::park();
            }
            thread::yield_now();
            block[0]
        });
        pipeline.start_workers(|| {});
        passes_blocks_in_order(pipeline);
    }
}
