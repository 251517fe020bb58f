//! Calls that their thread has moved on from, and that may or may not be resumed.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use itt_trace::{Ending, Timestamp};

use super::{Call, Listener, Place, STACK_SIZE};

/// Past these numbers of calls, the oldest are given up on. A suspended call stands for a coroutine that is
/// taking up the program's memory too, so many more of those are kept.
const MAX_LEFT: usize = 1 << 15;
const MAX_SUSPENDED: usize = 1 << 21;

/// What a parked call comes to if it is never resumed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// It cannot be.
    Ended(Ending),
    /// It ended when it was parked.
    Left(Ending),
    /// It is unfinished when the image ends.
    Suspended,
}

/// Calls that seem to share a stack, innermost first, each with the time at which it was parked.
pub type Context<T> = Vec<(Call<T>, Timestamp)>;

struct Queue<T> {
    /// By serial number, and so by age.
    contexts: BTreeMap<u64, (Context<T>, Fate)>,
    places: BTreeSet<(Place, u64)>,
}

pub struct Parked<T> {
    left: Queue<T>,
    suspended: Queue<T>,
    serial: u64,
}

impl<T> Parked<T> {
    pub fn new() -> Self {
        let queue = || Queue { contexts: BTreeMap::new(), places: BTreeSet::new() };
        Self { left: queue(), suspended: queue(), serial: 0 }
    }

    pub fn add(&mut self, context: Context<T>, fate: Fate, now: Timestamp, listener: &mut impl Listener<T>) {
        let (queue, limit) = match fate {
            Fate::Ended(_) => return give_up(context, fate, now, listener),
            Fate::Left(_) => (&mut self.left, MAX_LEFT),
            Fate::Suspended => (&mut self.suspended, MAX_SUSPENDED),
        };
        self.serial += 1;
        queue.places.extend(context.iter().map(|(call, _)| (call.entry.place, self.serial)));
        queue.contexts.insert(self.serial, (context, fate));
        queue.shrink_to(limit, now, listener);
    }

    #[inline]
    pub fn has_suspended(&self) -> bool {
        !self.suspended.contexts.is_empty()
    }

    /// Takes the oldest context that has a call at this place.
    pub fn take(&mut self, place: Place, only_suspended: bool) -> Option<Context<T>> {
        let suspended = self.suspended.take_first(place..=place);
        suspended.or_else(|| if only_suspended { None } else { self.left.take_first(place..=place) })
    }

    /// Takes the suspended context, if any, in which a call at this place can have jumped to a function
    /// with this kind of record. If that function is open there already, this is more likely a new
    /// coroutine on the same stack.
    #[inline]
    pub fn take_tail_caller(&mut self, place: Place, kind: u32) -> Option<Context<T>> {
        let serial = self.suspended.first(place..=place)?;
        let mut chain = self.suspended.contexts[&serial]
            .0
            .iter()
            .map(|(call, _)| call.entry)
            .filter(|entry| entry.place == place);
        let possible = chain.all(|entry| entry.may_tail_call && entry.kind != kind);
        if possible { self.suspended.remove(serial).map(|(context, _)| context) } else { None }
    }

    pub fn take_suspended_in(&mut self, stacks: RangeInclusive<u64>) -> Option<Context<T>> {
        let (low, high) = stacks.into_inner();
        let places = Place { stack: low, fingerprint: 0 }..=Place { stack: high, fingerprint: u16::MAX };
        if high.wrapping_sub(low) <= STACK_SIZE && low <= high {
            self.suspended.take_first(places)
        } else {
            None
        }
    }

    pub fn finish(mut self, now: Timestamp, listener: &mut impl Listener<T>) {
        self.left.shrink_to(0, now, listener);
        self.suspended.shrink_to(0, now, listener);
    }
}

impl<T> Queue<T> {
    fn first(&self, places: RangeInclusive<Place>) -> Option<u64> {
        self.places.range((*places.start(), 0)..=(*places.end(), u64::MAX)).next().map(|&(_, serial)| serial)
    }

    fn take_first(&mut self, places: RangeInclusive<Place>) -> Option<Context<T>> {
        self.remove(self.first(places)?).map(|(context, _)| context)
    }

    fn remove(&mut self, serial: u64) -> Option<(Context<T>, Fate)> {
        let removed = self.contexts.remove(&serial)?;
        removed.0.iter().for_each(|(call, _)| _ = self.places.remove(&(call.entry.place, serial)));
        Some(removed)
    }

    fn shrink_to(&mut self, limit: usize, now: Timestamp, listener: &mut impl Listener<T>) {
        while self.places.len() > limit
            && let Some(&oldest) = self.contexts.keys().next()
            && let Some((context, fate)) = self.remove(oldest)
        {
            give_up(context, fate, now, listener);
        }
    }
}

fn give_up<T>(context: Context<T>, fate: Fate, now: Timestamp, listener: &mut impl Listener<T>) {
    for (call, parked_at) in context {
        match fate {
            Fate::Ended(ending) | Fate::Left(ending) => listener.ended(call, parked_at, ending),
            Fate::Suspended => listener.ended(call, now.max(parked_at), Ending::Unfinished),
        }
    }
}
