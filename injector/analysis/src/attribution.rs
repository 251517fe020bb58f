//! The second reading of a trace: charges the time in chosen intervals to the call stacks that spent it.

pub mod breakdown;
pub mod causes;
pub mod ledger;
pub mod stacks;
mod sweep;
pub mod targets;
mod work;

use std::cmp::Reverse;

use itt_trace::{Frame, Label, LiveThreads, Placement, ProcessKey, Sample, Sink, Task, ThreadKey, Timestamp};
use rustc_hash::FxHashMap;

use self::ledger::{Ledger, ProfileId};
use self::sweep::Sweep;
use crate::batches::Extent;
use crate::{Error, Source};

/// Fills in the ledger's profiles. Those in `frames` also get the values of the frame with that number.
pub fn attribute(
    source: &(impl Source + ?Sized),
    ledger: &mut Ledger,
    long_tasks: FxHashMap<ThreadKey, Vec<Extent>>,
    frames: FxHashMap<(Label, u64), ProfileId>,
) -> Result<(), Error> {
    let mut attribution = Attribution { ledger, long_tasks, frames, threads: LiveThreads::default() };
    source.replay(&mut attribution)?;
    for &thread in attribution.ledger.names.threads.keys() {
        attribution.thread_ended(thread);
    }
    Ok(())
}

struct Attribution<'a, 'b> {
    ledger: &'a mut Ledger<'b>,
    long_tasks: FxHashMap<ThreadKey, Vec<Extent>>,
    frames: FxHashMap<(Label, u64), ProfileId>,
    threads: LiveThreads<Sweep>,
}

impl Sink for Attribution<'_, '_> {
    fn thread(&mut self, thread: ThreadKey, _process: ProcessKey, _tid: u32, _name: &str) {
        self.threads.introduce(thread, || {
            let mut long_tasks = self.long_tasks.remove(&thread).unwrap_or_default();
            long_tasks.sort_by_key(|task| Reverse(task.start));
            Sweep::new(thread, long_tasks)
        });
    }

    fn thread_ended(&mut self, thread: ThreadKey) {
        if let Some(sweep) = self.threads.get_mut(thread) {
            sweep.settle(Timestamp(u64::MAX), self.ledger);
        }
        self.threads.remove(thread);
    }

    #[inline]
    fn task(&mut self, task: &Task) {
        if !task.args.is_empty() {
            self.ledger.note_call(task);
        }
        if task.placement != Placement::Thread {
            self.ledger.charge_lane(task);
        } else if let Some(sweep) = self.threads.get_mut(task.thread) {
            sweep.add_task(task, self.ledger);
        }
    }

    fn sample(&mut self, sample: &Sample) {
        if let Some(sweep) = self.threads.get_mut(sample.thread) {
            sweep.add_sample(sample, self.ledger);
        }
    }

    fn frame(&mut self, frame: &Frame) {
        if let Some(&profile) = self.frames.get(&(frame.label, frame.number)) {
            self.ledger.note_values(profile, frame.args);
        }
    }
}
