//! One thread's open calls, in the order that they began or were resumed.

use itt_trace::{Nanos, ThreadKey, Timestamp};

/// Identifies a call among those that are open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub stack: u64,
    pub fingerprint: u16,
}

/// What all the rules' views of one call share.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub place: Place,
    /// The kind of its record.
    pub(super) kind: u32,
    /// How many tail calls led to it.
    pub(super) chain: u16,
    pub(super) may_tail_call: bool,
}

impl Entry {
    /// For a call that no tail call led to.
    #[inline]
    pub fn new(place: Place, kind: u32, may_tail_call: bool) -> Self {
        Self { place, kind, chain: 0, may_tail_call }
    }
}

/// One rule's view of a call. Calls that follow each other with one stack pointer end together.
#[derive(Clone, Debug)]
pub struct Call<T> {
    pub entry: Entry,
    pub thread: ThreadKey,
    pub start: Timestamp,
    pub in_children: Nanos,
    /// Present if it is a task, whose time counts as its parent's time in children. It is recursive under
    /// another of the same group.
    pub task: Option<u32>,
    pub recursive: bool,
    /// It nests properly among the other calls of the thread on which it began.
    pub nested: bool,
    pub data: T,
    /// No call up to this one has a lower stack pointer than a later one.
    in_order: bool,
}

impl<T> Call<T> {
    pub fn stack(&self) -> u64 {
        self.entry.place.stack
    }
}

pub struct Thread<T> {
    pub key: ThreadKey,
    /// When it last went through `swapcontext`.
    pub(super) switched_at: Timestamp,
    /// When parked calls were last put back on its list.
    pub(super) resumed_at: Timestamp,
    open: Vec<Call<T>>,
    /// How many tasks of each group are open.
    active: Vec<u32>,
    latest: Timestamp,
}

impl<T> Thread<T> {
    pub fn new(key: ThreadKey) -> Self {
        let (switched_at, resumed_at, open, active, latest) = Default::default();
        Self { key, switched_at, resumed_at, open, active, latest }
    }

    pub fn open(&self) -> &[Call<T>] {
        &self.open
    }

    pub fn open_mut(&mut self) -> &mut [Call<T>] {
        &mut self.open
    }

    /// Each rule's view of the innermost call.
    pub fn innermost(&self) -> &[Call<T>] {
        let identity = |call: &Call<T>| (call.stack(), call.entry.chain);
        let outer = self.open.iter().rposition(|call| Some(identity(call)) != self.open.last().map(identity));
        &self.open[outer.map_or(0, |index| index + 1)..]
    }

    /// A time after all that this thread has used, so that viewers cannot mistake the order.
    #[inline]
    pub fn tick(&mut self, time: Timestamp) -> Timestamp {
        self.latest = time.max(Timestamp(self.latest.0 + 1));
        self.latest
    }

    pub fn note_switch(&mut self, time: Timestamp) {
        self.switched_at = self.tick(time);
    }

    #[inline(always)]
    pub fn begin(&mut self, entry: Entry, time: Timestamp, task: Option<u32>, data: T) {
        let (thread, start, in_children) = (self.key, self.tick(time), Nanos(0));
        let recursive = task.is_some_and(|group| *self.active(group) > 0);
        self.push(Call {
            entry,
            thread,
            start,
            in_children,
            task,
            recursive,
            nested: true,
            data,
            in_order: true,
        });
    }

    /// Accounts for a task that begins and ends at once. Returns its times, and whether it is recursive.
    #[inline(always)]
    pub fn whole_call(
        &mut self,
        group: u32,
        start: Timestamp,
        end: Timestamp,
    ) -> (Timestamp, Timestamp, bool) {
        let (start, end) = (self.tick(start), self.tick(end));
        if let Some(parent) = self.open.last_mut() {
            parent.in_children.0 += end.since(start).0;
        }
        (start, end, *self.active(group) > 0)
    }

    #[inline]
    fn active(&mut self, group: u32) -> &mut u32 {
        if self.active.len() <= group as usize {
            self.active.resize(group as usize + 1, 0);
        }
        &mut self.active[group as usize]
    }

    #[inline(always)]
    pub(super) fn push(&mut self, mut call: Call<T>) {
        if let Some(group) = call.task {
            *self.active(group) += 1;
        }
        call.in_order = self.open.last().is_none_or(|top| top.in_order && top.stack() >= call.stack());
        self.open.push(call);
    }

    /// The last call turns out not to be a task.
    pub fn discount_last(&mut self) {
        if let Some(group) = self.open.last_mut().and_then(|call| call.task.take()) {
            *self.active(group) -= 1;
        }
    }

    /// Takes a call off the list at this time, which is returned too. `nested` is false if it goes on
    /// elsewhere, so that the calls under it count as its parent's.
    #[inline(always)]
    pub(super) fn remove(&mut self, index: usize, time: Timestamp, nested: bool) -> (Call<T>, Timestamp) {
        let last = index + 1 == self.open.len();
        let mut call = self.open.pop_if(|_| last).unwrap_or_else(|| self.open.remove(index));
        let end = self.tick(time);
        call.nested &= nested;
        if let Some(group) = call.task {
            *self.active(group) -= 1;
        }
        let counts = call.task.is_some() && call.nested;
        let spent = if counts { end.since(call.start) } else { std::mem::take(&mut call.in_children) };
        if let Some(parent) = self.open[..index].last_mut() {
            parent.in_children.0 += spent.0;
        }
        (call, end)
    }

    /// The index of the last call with this stack pointer.
    pub fn find(&self, stack: u64) -> Option<usize> {
        let (sorted, rest) = self.split();
        let later = rest.iter().rposition(|call| call.stack() == stack).map(|index| sorted.len() + index);
        let earlier = || sorted.partition_point(|call| call.stack() >= stack).checked_sub(1);
        later.or_else(earlier).filter(|&index| self.open[index].stack() == stack)
    }

    /// The index of the first call whose stack pointer passes the test, which none above `highest` does.
    pub(super) fn first(&self, highest: u64, test: impl Fn(u64) -> bool) -> Option<usize> {
        let skipped = self.split().0.partition_point(|call| call.stack() > highest);
        self.open[skipped..].iter().position(|call| test(call.stack())).map(|index| skipped + index)
    }

    /// The calls that can be searched by halves, and the rest.
    fn split(&self) -> (&[Call<T>], &[Call<T>]) {
        self.open.split_at(self.open.partition_point(|call| call.in_order))
    }

    /// The index of the first call that ends together with this one.
    #[inline]
    pub fn chain_start(&self, index: usize) -> usize {
        let stack = self.open[index].stack();
        self.open[..index].iter().rposition(|call| call.stack() != stack).map_or(0, |other| other + 1)
    }
}
