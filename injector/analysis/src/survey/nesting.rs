//! Counts the tasks directly under each task, whose hooks cost that task time.

use itt_trace::{Task, Timestamp};

const MAX_RUNS: usize = 4096;

/// The tasks of one thread whose caller has yet to arrive.
#[derive(Default)]
pub struct Nesting {
    /// The start of a run of tasks, and their number.
    runs: Vec<(Timestamp, u64)>,
}

impl Nesting {
    #[inline]
    pub fn add(&mut self, task: &Task) -> u64 {
        let mut children = 0;
        while let Some((_, count)) = self.runs.pop_if(|(start, _)| *start >= task.start) {
            children += count;
        }
        if self.runs.len() == MAX_RUNS {
            self.join_runs();
        }
        self.runs.push((task.start, 1));
        children
    }

    /// Joins older runs, but only with those that are few beside all that follow. A caller that began within
    /// a run then loses a small part of its children.
    #[cold]
    fn join_runs(&mut self) {
        const PARTS: u64 = 16;
        let mut later = 0;
        self.runs.reverse();
        self.runs.dedup_by(|earlier, run| {
            let joins = (earlier.1 + run.1) * PARTS <= later;
            if joins {
                *run = (earlier.0, earlier.1 + run.1);
            } else {
                later += run.1;
            }
            joins
        });
        self.runs.reverse();
    }
}
