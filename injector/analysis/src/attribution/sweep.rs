//! Goes through one thread's time in order, a batch at a time, knowing the open tasks at each moment.

use std::cmp::Reverse;

use itt_trace::{Sample, Task, ThreadKey, Timestamp};

use super::ledger::Ledger;
use super::stacks::Node;
use crate::batches::{Batches, Extent};

pub struct Sweep {
    batches: Batches,
    /// Those that have yet to begin, the next one last.
    long_tasks: Vec<Extent>,
    tasks: Vec<Extent>,
    samples: Vec<SampleExtent>,
    position: Position,
}

struct SampleExtent {
    start: Timestamp,
    end: Timestamp,
    stack: Node,
}

struct Position {
    thread: ThreadKey,
    /// All before this has been charged.
    now: Timestamp,
    /// The end and the stack of each open task, outermost first.
    open: Vec<(Timestamp, Node)>,
}

impl Sweep {
    pub fn new(thread: ThreadKey, long_tasks: Vec<Extent>) -> Sweep {
        let position = Position { thread, now: Timestamp(0), open: Vec::new() };
        Sweep { batches: Batches::default(), long_tasks, tasks: Vec::new(), samples: Vec::new(), position }
    }

    #[inline]
    pub fn add_task(&mut self, task: &Task, ledger: &mut Ledger) {
        if self.batches.holds_all_of(task) {
            self.tasks.push(task.into());
        }
        self.count(task.end, ledger);
    }

    pub fn add_sample(&mut self, sample: &Sample, ledger: &mut Ledger) {
        let (start, end) = (sample.start(), sample.time);
        if ledger.targets.overlapping(start, end).next().is_some() {
            let stack = ledger.stacks.sampled(sample.stack, sample.blocked, ledger.names);
            self.samples.push(SampleExtent { start, end, stack });
        }
        self.count(end, ledger);
    }

    #[inline]
    fn count(&mut self, time: Timestamp, ledger: &mut Ledger) {
        if self.batches.count(time) {
            self.settle(self.batches.start, ledger);
        }
    }

    /// Charges the batch, which ends at `end`.
    #[inline(never)]
    pub fn settle(&mut self, end: Timestamp, ledger: &mut Ledger) {
        let position = &mut self.position;
        if ledger.targets.overlapping(position.now, end).next().is_none() {
            self.tasks.clear();
        }
        self.tasks.extend(std::iter::from_fn(|| self.long_tasks.pop_if(|task| task.start < end)));
        self.tasks.sort_by_key(|task| (task.start, Reverse(task.end)));
        self.samples.sort_by_key(|sample| sample.end);
        let mut samples = self.samples.drain(..).peekable();
        for task in self.tasks.drain(..) {
            while let Some(sample) = samples.next_if(|sample| sample.end <= task.start) {
                position.charge_sample(&sample, ledger);
            }
            position.enter(task, ledger);
        }
        samples.for_each(|sample| position.charge_sample(&sample, ledger));
        position.advance(end, ledger);
        ledger.end_stretch(position.thread);
    }
}

impl Position {
    #[inline]
    fn advance(&mut self, time: Timestamp, ledger: &mut Ledger) {
        while let Some(&(end, tasks)) = self.open.last() {
            ledger.charge_tasks(self.thread, tasks, self.now, end.min(time));
            if end > time {
                break;
            }
            self.now = self.now.max(end);
            self.open.pop();
        }
        self.now = self.now.max(time);
    }

    #[inline]
    fn tasks(&self) -> Node {
        self.open.last().map_or(Node::ROOT, |&(_, tasks)| tasks)
    }

    #[inline]
    fn enter(&mut self, task: Extent, ledger: &mut Ledger) {
        self.advance(task.start, ledger);
        self.open.push((task.end, ledger.stacks.task(self.tasks(), self.open.len(), task.label)));
    }

    fn charge_sample(&mut self, sample: &SampleExtent, ledger: &mut Ledger) {
        // A task that ends at the very moment of the sample still holds it.
        self.advance(Timestamp(sample.end.0.saturating_sub(1)), ledger);
        ledger.charge_sample(self.thread, self.tasks(), sample.stack, sample.start, sample.end);
    }
}
