//! Pairs entries with returns, by stack pointer, for the threads of one image.
//!
//! Each thread has a list of its open calls, which mostly end in reverse order. Calls that are passed over
//! are *parked*: they may have been abandoned, or they may be a coroutine's and be resumed, on any thread.
//! Only the end of the image settles which.

mod parked;
mod thread;

use std::ops::RangeInclusive;

use itt_trace::{Ending, Timestamp};

use parked::{Context, Fate, Parked};
pub use thread::{Call, Entry, Place, Thread};

/// Tail calls all last until the last one returns, so an endless chain of them would take endless memory.
const MAX_CHAIN: u16 = 4096;
/// Stack pointers that are further apart than this belong to different stacks.
const STACK_SIZE: u64 = 8 << 20;

pub trait Listener<T> {
    /// The thread's last call is about to end.
    fn returning(&mut self, thread: &mut Thread<T>, time: Timestamp);
    fn ended(&mut self, call: Call<T>, end: Timestamp, ending: Ending);
    /// Comes after `ended`, unless the call had been parked.
    fn settled(&mut self, thread: &mut Thread<T>);
}

/// A jump to an outer frame.
pub struct Landing {
    pub from: u64,
    /// The new stack pointer, and the fingerprint of the registers there.
    pub to: Place,
    /// The end of the alternate signal stack, if the jump leaves it.
    pub signal_stack_end: Option<u64>,
    /// An unwinder never comes back, but coroutines can be built on `longjmp`.
    pub is_final: bool,
}

impl Landing {
    /// What is given up of the stack that it lands on.
    fn freed(&self) -> RangeInclusive<u64> {
        let lowest = if self.signal_stack_end.is_some() {
            self.to.stack.saturating_sub(STACK_SIZE)
        } else {
            self.from
        };
        lowest..=self.to.stack
    }

    fn abandons(&self, stack: u64) -> bool {
        self.freed().contains(&stack)
            || self.signal_stack_end.is_some_and(|end| (self.from..end).contains(&stack))
    }
}

pub struct Calls<T> {
    pub threads: Vec<Thread<T>>,
    parked: Parked<T>,
}

/// The calls of an image, from the point of view of one thread at one time.
pub struct Now<'a, T, L> {
    calls: &'a mut Calls<T>,
    index: usize,
    time: Timestamp,
    listener: &'a mut L,
}

impl<T> Calls<T> {
    pub fn new() -> Self {
        Self { threads: Vec::new(), parked: Parked::new() }
    }

    #[inline]
    pub fn at<'a, L>(&'a mut self, index: usize, time: Timestamp, listener: &'a mut L) -> Now<'a, T, L> {
        Now { calls: self, index, time, listener }
    }

    #[inline]
    pub fn has_suspended(&self) -> bool {
        self.parked.has_suspended()
    }

    pub fn finish(mut self, time: Timestamp, listener: &mut impl Listener<T>) {
        for index in 0..self.threads.len() {
            self.at(index, time, listener).end_from(0, Ending::Unfinished);
        }
        self.parked.finish(time, listener);
    }
}

impl<T, L: Listener<T>> Now<'_, T, L> {
    #[inline]
    fn thread(&mut self) -> &mut Thread<T> {
        &mut self.calls.threads[self.index]
    }

    /// Makes way for a new call, which the caller then begins for each rule.
    #[inline]
    pub fn enter(&mut self, place: Place, kind: u32, may_tail_call: bool) -> Entry {
        // A fiber may have been resumed unseen, and be making a tail call.
        if let Some(context) = self.calls.parked.take_tail_caller(place, kind) {
            self.resume(context);
        }
        let descends = self.thread().open().last().is_none_or(|top| top.stack() > place.stack);
        Entry { place, kind, chain: if descends { 0 } else { self.enter_again(place) }, may_tail_call }
    }

    fn enter_again(&mut self, place: Place) -> u16 {
        let thread = self.thread();
        let Some(index) = thread.find(place.stack) else { return 0 };
        let Call { entry: earlier, start, .. } = thread.open()[index];
        let switched_away =
            index + 1 == thread.open().len() && thread.switched_at > start && thread.open()[index].nested;
        if !earlier.may_tail_call || earlier.place != place || switched_away {
            let first = thread.chain_start(index);
            self.pass_over(first, place.stack);
            return 0;
        }
        self.pass_over(index + 1, place.stack);
        if earlier.chain == MAX_CHAIN {
            let first = index + 1 - self.thread().innermost().len();
            self.end_from(first, Ending::TailCall);
        }
        MAX_CHAIN.min(earlier.chain + 1)
    }

    /// Ends every call that was entered at this place.
    #[inline(always)]
    pub fn leave(&mut self, place: Place, ending: Ending) {
        if let Some(first) = self.returning(place) {
            self.end_from(first, ending);
        }
    }

    /// Brings the calls that were entered at this place to the end of the list, and returns the index of
    /// the first. There may be none: the call may have begun before a fork, or been rejected by its rule.
    #[inline(always)]
    pub fn returning(&mut self, place: Place) -> Option<usize> {
        let thread = self.thread();
        match thread.open().last() {
            Some(top) if top.entry.place == place && thread.switched_at < top.start => {}
            _ => self.bring_up(place)?,
        }
        let thread = self.thread();
        Some(thread.chain_start(thread.open().len() - 1))
    }

    fn bring_up(&mut self, place: Place) -> Option<()> {
        let thread = self.thread();
        let own =
            thread.find(place.stack).map(|index| (index + 1 == thread.open().len(), &thread.open()[index]));
        let exact = own.is_some_and(|(_, call)| call.entry.place == place);
        // Some calling conventions change the registers behind the fingerprint.
        let plausible = exact || own.is_some_and(|(is_top, _)| is_top);
        let just_resumed =
            exact && own.is_some_and(|(_, call)| !call.nested) && thread.switched_at < thread.resumed_at;
        // Coroutines that share a stack and look alike are taken to resume in the order that they stopped.
        let parked = if just_resumed { None } else { self.calls.parked.take(place, exact) };
        if let Some(context) =
            parked.or_else(|| if plausible { None } else { self.take_from_other_thread(place) })
        {
            self.resume(context);
        } else if !plausible {
            return None;
        }
        let index = self.thread().find(place.stack)?;
        self.pass_over(index + 1, place.stack);
        Some(())
    }

    fn take_from_other_thread(&mut self, place: Place) -> Option<Context<T>> {
        let time = self.time;
        self.calls.threads.iter_mut().find_map(|thread| {
            let last = thread.find(place.stack).filter(|&last| thread.open()[last].entry.place == place)?;
            Some(
                (thread.chain_start(last)..=last)
                    .rev()
                    .map(|index| thread.remove(index, time, false))
                    .collect(),
            )
        })
    }

    fn resume(&mut self, context: Context<T>) {
        // Calls at the same addresses are those of another coroutine, which has been copied away.
        let stacks = || context.iter().map(|(call, _)| call.stack());
        let occupied = stacks().min().unwrap_or(0)..=stacks().max().unwrap_or(0);
        if let Some(first) = self.thread().first(*occupied.end(), |stack| occupied.contains(&stack)) {
            self.park_from(first, |_| Fate::Suspended);
        }
        let time = self.time;
        let thread = self.thread();
        thread.resumed_at = thread.tick(time);
        for (mut call, _) in context.into_iter().rev() {
            (call.nested, call.in_children) = (false, Default::default());
            thread.push(call);
        }
    }

    #[inline(always)]
    pub fn end_from(&mut self, first: usize, ending: Ending) {
        let thread = &mut self.calls.threads[self.index];
        for index in (first..thread.open().len()).rev() {
            self.listener.returning(thread, self.time);
            let (call, end) = thread.remove(index, self.time, true);
            self.listener.ended(call, end, ending);
            self.listener.settled(thread);
        }
    }

    pub fn land(&mut self, landing: &Landing) {
        let highest = landing.to.stack.max(landing.signal_stack_end.unwrap_or(0));
        let first_abandoned = |thread: &Thread<T>| thread.first(highest, |stack| landing.abandons(stack));
        // A fiber may have been resumed unseen. If it was its catcher that made a call, that call's
        // fingerprint is the catcher's.
        let outermost = Place { stack: landing.to.stack.wrapping_sub(8), ..landing.to };
        let thread = self.thread();
        let certain = first_abandoned(thread).is_some();
        let mut resumed = false;
        if thread.find(outermost.stack).is_none_or(|index| thread.open()[index].entry.place != outermost) {
            let parked = &mut self.calls.parked;
            let guess = |parked: &mut Parked<T>| {
                if certain { None } else { parked.take_suspended_in(landing.freed()) }
            };
            if let Some(context) = parked.take(outermost, true).or_else(|| guess(parked)) {
                self.resume(context);
                resumed = true;
            }
        }
        if let Some(first) = first_abandoned(self.thread()) {
            self.park_from(first, |call| match landing.abandons(call.stack()) {
                true if landing.is_final && !resumed => Fate::Ended(Ending::Unwound),
                true => Fate::Left(Ending::Unwound),
                false => Fate::Suspended,
            });
        }
    }

    /// The thread has ended. A call on a fiber's stack may yet return on another.
    pub fn end_thread(&mut self) {
        self.park_from(0, |_| Fate::Left(Ending::Unfinished));
    }

    /// Parks the calls from this one on, since the thread is now running at `stack`.
    #[inline]
    fn pass_over(&mut self, first: usize, stack: u64) {
        let switched_at = self.thread().switched_at;
        self.park_from(first, |call| {
            let same_stack =
                stack.wrapping_sub(call.stack()) < STACK_SIZE && switched_at < call.start && call.nested;
            if same_stack { Fate::Left(Ending::Unwound) } else { Fate::Suspended }
        });
    }

    fn park_from(&mut self, first: usize, fate_of: impl Fn(&Call<T>) -> Fate) {
        let thread = &mut self.calls.threads[self.index];
        while let Some(top) = thread.open().get(first..).and_then(<[_]>::last) {
            let (fate, mut stack, mut context) = (fate_of(top), top.stack(), Vec::new());
            while let Some(call) = thread.open()[first..].last()
                && call.stack().wrapping_sub(stack) < STACK_SIZE
                && fate_of(call) == fate
            {
                stack = call.stack();
                context.push(thread.remove(thread.open().len() - 1, self.time, fate != Fate::Suspended));
            }
            self.calls.parked.add(context, fate, self.time, self.listener);
        }
    }
}
