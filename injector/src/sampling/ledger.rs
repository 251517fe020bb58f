//! Shares out each thread's time among its stacks.
//!
//! A sample takes all the time of its kind, running or blocked, that no earlier one has taken. So the
//! weights add up to the thread's life, however irregular the samples are.

use std::sync::Arc;

use itt_trace::{Nanos, Timestamp};
use rustc_hash::FxHashMap;

use super::{Batch, News, Sighting, StackSample, ThreadId};
use crate::stacks::{Place, StackFrame, Unwinder};

/// A blocked thread's samples grow to this part of the time that it has been blocked, so that idle threads
/// take little room.
const BLOCKED_FRACTION: u64 = 64;
const MAX_BLOCKED_STEP: u64 = 100_000_000;

type Stack = Arc<[StackFrame]>;

pub struct Ledger {
    period: Nanos,
    unwinder: Unwinder,
    threads: FxHashMap<ThreadId, Account>,
    batch: Batch,
}

#[derive(Default)]
struct Account {
    /// Up to here its time is in a sample, or owed.
    counted: Timestamp,
    running_owed: u64,
    blocked_owed: u64,
    blocked_since: Option<Timestamp>,
    /// Known once it has been looked at during this block.
    blocked_at: Option<Stack>,
    last_running: Option<Stack>,
}

impl Ledger {
    pub fn new(period: Nanos, unwinder: Unwinder) -> Self {
        Self { period, unwinder, threads: FxHashMap::default(), batch: Batch::default() }
    }

    pub fn note(&mut self, thread: ThreadId, time: Timestamp, sighting: Sighting) {
        let account =
            self.threads.entry(thread).or_insert_with(|| Account { counted: time, ..Account::default() });
        // A change that is only now noticed may be dated before the thread's last sample.
        let time = time.max(account.counted);
        let mut tell =
            |time: Timestamp, news| self.batch.news.push((time.max(self.batch.until), thread, news));
        account.count(time, self.period, &mut tell);
        if matches!(sighting, Sighting::Running { .. } | Sighting::Blocked | Sighting::Woke | Sighting::Ended)
        {
            account.sample_blocked(&mut tell);
            (account.blocked_since, account.blocked_at) = (None, None);
        }
        match sighting {
            Sighting::Named(name) => tell(time, News::Named(name)),
            Sighting::Running { snapshot, in_kernel, unseen } => {
                let frames = self.unwinder.unwind(thread.pid, time, &snapshot);
                let stack: Stack =
                    in_kernel.then(|| Place::Kernel.into()).into_iter().chain(frames).collect();
                let running = |weight, stack| {
                    News::Sample(StackSample { weight: Nanos(weight), blocked: false, stack })
                };
                let owed = std::mem::take(&mut account.running_owed);
                let unseen = unseen.0.min(owed);
                let earlier = account.last_running.replace(stack.clone());
                if unseen > 0 {
                    let stack = kernel_under_shared_callers(&stack, earlier.as_deref().unwrap_or_default());
                    tell(Timestamp(time.0.saturating_sub(owed - unseen)), running(unseen, stack));
                }
                tell(time, running(owed - unseen, stack));
            }
            Sighting::Blocked => account.blocked_since = Some(time),
            Sighting::BlockedAt(snapshot) => {
                account.blocked_at = Some(self.unwinder.unwind(thread.pid, time, &snapshot).into());
                account.sample_blocked(&mut tell);
            }
            Sighting::Woke => {}
            Sighting::Ended => {
                tell(time, News::Ended);
                self.threads.remove(&thread);
                if thread.tid == thread.pid.0 {
                    self.unwinder.forget(thread.pid);
                }
            }
        }
    }

    /// The news so far. Nothing before `until` will be noted any more.
    pub fn take(&mut self, until: Timestamp) -> Batch {
        let Batch { mut news, until: since, .. } = std::mem::take(&mut self.batch);
        for (&thread, account) in &mut self.threads {
            if account.blocked_at.is_some() {
                account
                    .count(until, self.period, &mut |time, item| news.push((time.max(since), thread, item)));
            }
        }
        news.sort_by_key(|(time, ..)| *time);
        let later = news.split_off(news.partition_point(|(time, ..)| *time <= until));
        self.batch = Batch { news: later, until, gaps: Vec::new() };
        Batch { news, until, gaps: Vec::new() }
    }
}

impl Account {
    /// Counts the time up to `now`, during which nothing about the thread changed.
    fn count(&mut self, now: Timestamp, period: Nanos, tell: &mut impl FnMut(Timestamp, News)) {
        while let Some(since) = self.blocked_since.filter(|_| self.blocked_at.is_some()) {
            let step = (self.counted.since(since).0 / BLOCKED_FRACTION).min(MAX_BLOCKED_STEP).max(period.0);
            let due = Timestamp(self.counted.0 + step.saturating_sub(self.blocked_owed));
            if due > now {
                break;
            }
            self.blocked_owed += due.since(std::mem::replace(&mut self.counted, due)).0;
            self.sample_blocked(tell);
        }
        let owed = if self.blocked_since.is_some() { &mut self.blocked_owed } else { &mut self.running_owed };
        *owed += now.since(self.counted).0;
        self.counted = self.counted.max(now);
    }

    fn sample_blocked(&mut self, tell: &mut impl FnMut(Timestamp, News)) {
        if let Some(stack) = self.blocked_at.clone().filter(|_| self.blocked_owed > 0) {
            let weight = Nanos(std::mem::take(&mut self.blocked_owed));
            tell(self.counted, News::Sample(StackSample { weight, blocked: true, stack }));
        }
    }
}

/// All that is known of a stay in the kernel between two samples: the functions that were open in both.
fn kernel_under_shared_callers(after: &[StackFrame], before: &[StackFrame]) -> Stack {
    let pairs = after.iter().rev().zip(before.iter().rev());
    let same_calls = pairs.take_while(|(after, before)| after.place == before.place).count();
    // The same call leads to the same function, wherever in it the thread then was.
    let shared = if same_calls == 0 { 0 } else { (same_calls + 1).min(after.len()) };
    [Place::Kernel.into()].into_iter().chain(after[after.len() - shared..].iter().copied()).collect()
}
