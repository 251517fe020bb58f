//! Follows a hooked call from its entry to its end, and decides which rules record it.

use std::ops::Range;
use std::sync::Arc;

use itt_trace::{Ending, Sink, Timestamp};

use super::metadata::{Id, Metadata, Notes};
use super::usage::Usage;
use super::values::{Captured, Values};
use super::{Details, HookState, Kind, Of, Open, Plain, spans};
use crate::hooks::Part;
use crate::record::calls::{Call, Calls, Entry, Listener, Thread};
use crate::record::merge::Event;

/// The record of a script's exit.
struct Exit {
    uses: Range<usize>,
    values: Values,
    /// A function that tail calls have entered several times has kept only its last call's arguments.
    only_last: bool,
    /// The call has returned with it.
    closes: bool,
}

impl<S: Sink> Of<'_, S> {
    /// `thread` is an index among the image's.
    #[inline(always)]
    pub fn hook_record(&mut self, calls: &mut Calls<Open>, thread: usize, writer: u32, event: &Event) {
        match self.events.plain(calls, thread, event) {
            Some((Plain { usage, group, name, may_tail_call }, within)) => {
                let entry = Entry::new(event.place, event.kind, may_tail_call);
                let open = Open { usage, name, silent: false, within, details: None };
                calls.threads[thread].begin(entry, event.time, Some(group), open);
            }
            None => self.any_hook_record(calls, thread, writer, event),
        }
    }

    #[inline(never)]
    fn any_hook_record(&mut self, calls: &mut Calls<Open>, thread: usize, writer: u32, event: &Event) {
        let Some(Kind { hook: index, .. }) = self.events.kind(event.kind) else { return };
        let HookState { hook, uses, may_tail_call, entry_only, called } = &mut self.events.hooks[index];
        let step = event.kind - hook.id.kind();
        let values = hook.script.as_ref().map(|script| {
            let items = if step == 0 { &script.entry } else { &script.exit };
            Values::new(event.body, items, || self.events.pieces.remove(&writer).unwrap_or_default())
        });
        let (uses, may_tail_call, entry_only) = (uses.clone(), *may_tail_call, *entry_only);
        if step != 0 {
            let only_last = hook.script.as_ref().is_some_and(|script| !script.saved.is_empty());
            let exit = Exit { uses, values: values.unwrap_or_default(), only_last, closes: step == 2 };
            return self.exit(calls, thread, event, exit);
        }
        if !std::mem::replace(called, true) {
            self.events.note_if_plain(event.kind, uses.clone(), may_tail_call);
        }
        let entry = (!entry_only)
            .then(|| calls.at(thread, event.time, self).enter(event.place, event.kind, may_tail_call));
        let thread = &mut calls.threads[thread];
        let (outer_within, continued) = match thread.open().last() {
            Some(top) => (top.data.within, self.continued_uses(thread, top, uses.start)),
            None => (0, Vec::new()),
        };
        for index in uses {
            let usage = self.events.uses[index];
            let is_new = !continued.contains(&(usage.rule, usage.part));
            let within = thread.open().last().map_or(0, |top| top.data.within);
            let mut open = Open {
                usage: index as u32,
                name: usage.identity.short_name(),
                silent: false,
                within,
                details: None,
            };
            if let Some(entry) =
                entry.filter(|_| usage.is_plain && is_new && !self.events.instants.is_paused())
            {
                thread.begin(entry, event.time, usage.task, open);
                continue;
            }
            let wanted = is_new
                && (usage.within & !outer_within == 0 || matches!(usage.part, Part::End | Part::Within));
            open.details =
                wanted.then(|| self.accept(usage, values.clone().unwrap_or_default(), event)).flatten();
            open.silent = open.details.is_none() || usage.reader.entry_only;
            open.within |= if usage.part == Part::Within { usage.within } else { 0 };
            if let Some(details) = open.details.take_if(|_| usage.reader.entry_only) {
                let time = thread.tick(event.time);
                self.happen(thread.key, details, time..time);
                self.deliver_notes(thread);
            }
            if let Some(entry) = entry {
                let task = usage.task.filter(|_| !open.silent);
                thread.begin(entry, event.time, task, open);
                self.check_recursion(thread, usage);
            }
        }
    }

    /// The rules that have recorded this call already, in the function that it is going on from.
    #[inline]
    fn continued_uses(
        &self,
        thread: &Thread<Open>,
        top: &Call<Open>,
        first_use: usize,
    ) -> Vec<(usize, Part)> {
        let usage_of = |call: &Call<Open>| &self.events.uses[call.data.usage as usize];
        match self.events.uses[first_use].identity.continues(usage_of(top).identity) {
            true => thread.innermost().iter().map(usage_of).map(|usage| (usage.rule, usage.part)).collect(),
            false => Vec::new(),
        }
    }

    /// Makes the tests that can be made at entry.
    fn accept(&mut self, usage: &'static Usage, entry: Values, event: &Event) -> Option<Box<Details>> {
        let reader = &usage.reader;
        let passes = usage.part != Part::Within
            && reader.filter.is_none_or(|item| entry.word(item) == Some(1))
            && !(self.events.instants.is_paused() && self.events.is_silenced_by_pause(usage))
            && (reader.when.is_some() || usage.part == Part::Boundary || self.events.passes_every(usage));
        let captured = passes.then(|| Captured { entry, ..Captured::bare(usage) })?;
        let mut details = Box::new(Details::new(captured));
        details.callers =
            self.events.callers.of(&details.captured, self.origin.image.pid, event.time, event.place.stack);
        self.inherit(&mut details);
        Some(details)
    }

    pub(super) fn metadata(&mut self) -> &mut Metadata {
        self.events.metadata.entry(self.origin.image).or_default()
    }

    pub(super) fn id_of(&self, captured: &Captured) -> Option<Id> {
        let value = captured.field(captured.usage.reader.id.as_ref()?)?;
        Some(Id { domain: captured.usage.domain, value })
    }

    /// Adds the metadata under the event's id, behind what it has already.
    pub(super) fn inherit(&mut self, details: &mut Details) {
        let Some(notes) = self.id_of(&details.captured).and_then(|id| self.metadata().get(id)) else {
            return;
        };
        let is_new =
            |note: &&Arc<Captured>| details.notes.iter().all(|known| known.usage.rule != note.usage.rule);
        let new: Notes = notes.iter().filter(is_new).cloned().collect();
        details.notes.insert_many(0, new);
    }

    /// A task is under another of its name only if their names, which differ from call to call, agree.
    fn check_recursion(&mut self, thread: &mut Thread<Open>, usage: &Usage) {
        const SEARCHED: usize = 256;
        let Some((call, outer)) = thread.open_mut().split_last_mut() else { return };
        if let Some(details) = call
            .data
            .details
            .as_mut()
            .filter(|_| usage.template.is_some() && usage.is_named_at_entry() && usage.task.is_some())
        {
            details.label = Some(self.events.describe(call.thread, details, |_, label, _| label));
        }
        let label_of = |call: &Call<Open>| call.data.details.as_ref().and_then(|details| details.label);
        let agrees = || {
            label_of(call).is_some()
                && outer.iter().rev().take(SEARCHED).any(|outer| label_of(outer) == label_of(call))
        };
        // An outer call that is yet to be judged may not be counted at all.
        call.recursive =
            call.recursive && usage.reader.when.is_none() && (usage.template.is_none() || agrees());
    }

    fn exit(
        &mut self,
        calls: &mut Calls<Open>,
        thread: usize,
        event: &Event,
        Exit { uses, values, only_last, closes }: Exit,
    ) {
        let Some(first) = calls.at(thread, event.time, self).returning(event.place) else { return };
        let own = calls.threads[thread].open_mut()[first..]
            .iter_mut()
            .rev()
            .filter(|call| uses.contains(&(call.data.usage as usize)));
        for details in own
            .take(if only_last { uses.len() } else { usize::MAX })
            .filter_map(|call| call.data.details.as_mut())
        {
            details.captured.exit = values.clone();
        }
        if closes {
            calls.at(thread, event.time, self).end_from(first, Ending::Returned);
        }
    }

    /// Makes the tests that had to wait for the call's end.
    pub(super) fn judge(&mut self, details: &mut Details) -> bool {
        let usage = details.captured.usage;
        let holds = |when| details.captured.field(when).is_some_and(|value| value != 0);
        std::mem::replace(&mut details.judged, true)
            || usage.reader.when.as_ref().is_none_or(holds)
                && (usage.part == Part::Boundary || self.events.passes_every(usage))
    }

    pub fn end_image(&mut self, time: Timestamp) {
        self.end_spans(time);
        self.events.metadata.remove(&self.origin.image);
        self.events.callers.unwinder.forget(self.origin.image.pid);
    }
}

impl<S: Sink> Listener<Open> for Of<'_, S> {
    #[inline(always)]
    fn returning(&mut self, thread: &mut Thread<Open>, time: Timestamp) {
        let Some(call) = thread.open_mut().last_mut() else { return };
        if let Some(details) =
            call.data.details.as_mut().filter(|details| !details.judged && call.task.is_some())
        {
            details.captured.duration = time.since(call.start);
            if !self.judge(details) {
                call.data.silent = true;
                thread.discount_last();
            }
        }
    }

    #[inline(always)]
    fn ended(&mut self, mut call: Call<Open>, end: Timestamp, ending: Ending) {
        match call.data.details.take() {
            _ if call.data.silent => {}
            None => {
                let usage = &self.events.uses[call.data.usage as usize];
                let label = self.events.output.label(usage, &[], 0);
                self.events.output.sink.task(&spans::task(&call, usage, label, end, ending, &[]));
            }
            Some(details) => self.ended_with(&call, details, end, ending),
        }
    }

    #[inline]
    fn settled(&mut self, thread: &mut Thread<Open>) {
        if !self.pending.is_empty() {
            self.deliver_notes(thread);
        }
    }
}
