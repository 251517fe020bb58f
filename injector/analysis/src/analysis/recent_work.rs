//! Where each thread's time has gone. A frame arrives after the tasks inside it, and can be of any length,
//! so the latest tasks are kept one by one and older ones as sums over ever longer periods.

use std::cmp::Reverse;

use itt_trace::{Frame, Label, LiveThreads, Nanos, Task, ThreadKey, Timestamp};

const MAX_CALLS: usize = 4096;
const MAX_PERIODS: usize = 96;
/// A period keeps only its busiest tasks.
const MAX_LABELS_PER_PERIOD: usize = 256;

/// The self time of the tasks with one label.
#[derive(Clone, Copy)]
pub struct Work {
    pub label: Label,
    pub self_time: Nanos,
}

#[derive(Default)]
pub struct RecentWork {
    threads: LiveThreads<History>,
    tally: Tally,
}

impl RecentWork {
    pub fn add_label(&mut self) {
        self.tally.self_times.push(0);
    }

    pub fn add_thread(&mut self, thread: ThreadKey) {
        self.threads.introduce(thread, History::default);
    }

    pub fn remove_thread(&mut self, thread: ThreadKey) {
        self.threads.remove(thread);
    }

    #[inline]
    pub fn add(&mut self, task: &Task) {
        let Some(history) = self.threads.get_mut(task.thread) else { return };
        if history.calls.len() == MAX_CALLS {
            history.sum_up_calls(&mut self.tally);
        }
        history.now = history.now.max(task.end);
        let work = Work { label: task.label, self_time: task.self_time() };
        history.calls.push(Call { start: task.start, arrived: history.now, work });
    }

    /// The work of the frame's thread during the frame, each label once.
    pub fn inside(&mut self, frame: &Frame) -> &[Work] {
        if let Some(history) = self.threads.get_mut(frame.thread) {
            history.last_frame_end = frame.end;
            history.tally_between(frame.start, frame.end, &mut self.tally);
        }
        self.tally.take()
    }
}

#[derive(Default)]
struct History {
    /// Oldest first, as are `calls`, which follow them.
    periods: Vec<Period>,
    calls: Vec<Call>,
    now: Timestamp,
    /// The next frame is likely to start here, so no period reaches across it.
    last_frame_end: Timestamp,
}

struct Call {
    start: Timestamp,
    /// Its end, or that of an earlier arrival if that is later. Never falls from one call to the next.
    arrived: Timestamp,
    work: Work,
}

struct Period {
    start: Timestamp,
    end: Timestamp,
    work: Vec<Work>,
}

impl History {
    fn tally_between(&self, start: Timestamp, end: Timestamp, tally: &mut Tally) {
        let calls = self.calls.iter().rev().take_while(|call| call.arrived > start);
        calls.filter(|call| (start..end).contains(&call.start)).for_each(|call| tally.add(call.work));

        for period in self.periods.iter().rev().take_while(|period| period.end > start) {
            let overlap = u128::from(period.end.min(end).since(period.start.max(start)).0);
            let length = u128::from(period.end.since(period.start).0.max(1));
            for &Work { label, self_time } in &period.work {
                tally.add(Work {
                    label,
                    self_time: Nanos((u128::from(self_time.0) * overlap / length) as u64),
                });
            }
        }
    }

    /// Turns the older calls into a period. The newer half stays, so a short frame is always known exactly.
    #[cold]
    fn sum_up_calls(&mut self, tally: &mut Tally) {
        let older = &self.calls[..MAX_CALLS / 2];
        let (before, after) =
            older.split_at(older.partition_point(|call| call.arrived <= self.last_frame_end));
        for calls in [before, after] {
            let (Some(first), Some(last)) = (calls.first(), calls.last()) else { continue };
            calls.iter().for_each(|call| tally.add(call.work));
            let start = self.periods.last().map_or(first.start, |previous| previous.end.max(first.start));
            self.periods.push(Period { start, end: last.arrived, work: tally.take_busiest() });
        }
        self.calls.drain(..MAX_CALLS / 2);
        while self.periods.len() > MAX_PERIODS {
            self.merge_two_periods(tally);
        }
    }

    /// Merges the neighbours that are shortest for their age. The period in which a frame starts then stays
    /// a small part of that frame, however long the frame is.
    fn merge_two_periods(&mut self, tally: &mut Tally) {
        let cost = |index: &usize| {
            let (earlier, later) = (&self.periods[*index], &self.periods[index + 1]);
            if (earlier.end..later.end).contains(&self.last_frame_end) {
                return f32::INFINITY.to_bits();
            }
            // The bits of positive floats are in the same order as their values.
            (later.end.since(earlier.start).0 as f32 / (self.now.since(later.end).0 as f32 + 1.0)).to_bits()
        };
        let Some(index) = (0..self.periods.len() - 1).min_by_key(cost) else { return };
        let later = self.periods.remove(index + 1);
        let merged = &mut self.periods[index];
        merged.work.iter().chain(&later.work).for_each(|&work| tally.add(work));
        merged.work = tally.take_busiest();
        merged.end = later.end;
    }
}

/// Sums work by label, without hashing.
#[derive(Default)]
struct Tally {
    self_times: Vec<u64>,
    touched: Vec<Label>,
    sums: Vec<Work>,
}

impl Tally {
    #[inline]
    fn add(&mut self, work: Work) {
        let sum = &mut self.self_times[work.label.0 as usize];
        if *sum == 0 && work.self_time.0 != 0 {
            self.touched.push(work.label);
        }
        *sum = sum.saturating_add(work.self_time.0);
    }

    fn take(&mut self) -> &mut [Work] {
        self.sums.clear();
        for label in self.touched.drain(..) {
            self.sums.push(Work {
                label,
                self_time: Nanos(std::mem::take(&mut self.self_times[label.0 as usize])),
            });
        }
        &mut self.sums
    }

    fn take_busiest(&mut self) -> Vec<Work> {
        let sums = self.take();
        if sums.len() <= MAX_LABELS_PER_PERIOD {
            return sums.to_vec();
        }
        sums.select_nth_unstable_by_key(MAX_LABELS_PER_PERIOD, |work| Reverse(work.self_time)).0.to_vec()
    }
}
