//! Applies the rules: turns the records of hooks, and the calls that they pair into, into events.

mod callers;
mod instants;
mod metadata;
mod output;
mod spans;
mod usage;
mod values;

use std::ops::Range;
use std::sync::Arc;

use bumpalo::Bump;
use itt_abi::events::kind;
use itt_planner::body_length;
use itt_rules::RuleSet;
use itt_trace::{Arg, Ending, Label, ProcessKey, Sink, ThreadKey, Timestamp, Value};
use rustc_hash::FxHashMap;

use super::calls::{Call, Calls, Entry, Listener, Thread};
use super::merge::Event;
use super::round::ImageId;
use crate::hooks::{Hook, HookId, Part};
use crate::stacks::Spaces;
use callers::Callers;
use instants::Instants;
use metadata::{Id, Metadata, Notes};
use output::Output;
use spans::Spans;
use usage::Usage;
use values::{Captured, Values};

/// Where a record comes from.
#[derive(Clone, Copy)]
pub struct Origin {
    pub image: ImageId,
    pub process: ProcessKey,
}

/// What is kept with an open call.
pub struct Open {
    usage: u32,
    /// Calls that differ in this are not one call going on.
    name: u32,
    /// It gives no event.
    silent: bool,
    /// The `within` functions that it is, or is under.
    within: u64,
    details: Option<Box<Details>>,
}

/// All that an event says beyond its times.
struct Details {
    captured: Captured,
    /// Innermost first, if the rule wants them.
    callers: Option<Vec<&'static str>>,
    /// From metadata rules.
    notes: Notes,
    label: Option<Label>,
    /// It has passed the tests that are made at its end.
    judged: bool,
}

impl Details {
    fn new(captured: Captured) -> Self {
        Self {
            judged: captured.usage.reader.when.is_none(),
            captured,
            callers: None,
            notes: Notes::new(),
            label: None,
        }
    }
}

struct HookState {
    hook: Arc<Hook>,
    uses: Range<usize>,
    may_tail_call: bool,
    entry_only: bool,
    called: bool,
}

/// The record of a script's exit.
struct Exit {
    uses: Range<usize>,
    values: Values,
    /// A function that tail calls have entered several times has kept only its last call's arguments.
    only_last: bool,
    /// The call has returned with it.
    closes: bool,
}

#[derive(Clone, Copy)]
struct Kind {
    hook: usize,
    body_length: usize,
    /// Set at the first call of a hook whose only use is a plain task.
    plain: Option<Plain>,
}

#[derive(Clone, Copy)]
struct Plain {
    usage: u32,
    group: u32,
    name: u32,
    may_tail_call: bool,
}

pub struct Events<S> {
    output: Output<S>,
    rules: Arc<RuleSet>,
    kinds: Vec<Option<Kind>>,
    hooks: Vec<HookState>,
    /// They last as long as the recording, and so as the injector; a plain reference is the cheapest.
    uses: Vec<&'static Usage>,
    /// The pieces of blobs that each writer has sent ahead.
    pieces: FxHashMap<u32, Vec<u8>>,
    /// By rule: the calls counted for `every`.
    counts: Vec<u64>,
    tids: FxHashMap<ThreadKey, u32>,
    metadata: FxHashMap<ImageId, Metadata>,
    spans: Spans,
    instants: Instants,
    callers: Callers,
    arena: Bump,
}

/// The events of one image.
pub struct Of<'a, S> {
    events: &'a mut Events<S>,
    origin: Origin,
    /// Metadata for the current task or frame, which only the thread's list of calls can find.
    pending: Vec<(Arc<Captured>, Timestamp)>,
}

impl<S: Sink> Events<S> {
    pub fn new(rules: Arc<RuleSet>, start: Timestamp, spaces: Arc<Spaces>, sink: S) -> Self {
        let (kinds, hooks, uses, pieces, tids, metadata, spans, arena) = Default::default();
        let (output, counts, instants) =
            (Output::new(sink), vec![0; rules.rules.len()], Instants::new(&rules, start));
        let callers = Callers::new(spaces);
        Self {
            output,
            rules,
            kinds,
            hooks,
            uses,
            pieces,
            counts,
            tids,
            metadata,
            spans,
            instants,
            callers,
            arena,
        }
    }

    pub fn sink(&mut self) -> &mut S {
        &mut self.output.sink
    }

    #[inline]
    pub fn of(&mut self, origin: Origin) -> Of<'_, S> {
        Of { events: self, origin, pending: Vec::new() }
    }

    pub fn add_hook(&mut self, hook: Arc<Hook>, may_tail_call: bool) {
        let first = self.uses.len();
        for (usage, reader) in &hook.uses {
            let (rule, earlier) = (&self.rules.rules[usage.rule], &self.rules.rules[..usage.rule]);
            let within = rule
                .within
                .as_ref()
                .map_or(0, |_| 1 << earlier.iter().filter(|rule| rule.within.is_some()).count());
            self.uses.push(Box::leak(Box::new(Usage::new(
                usage,
                reader,
                hook.identity,
                rule,
                within,
                &mut self.output,
            ))));
        }
        let lengths = hook
            .script
            .as_ref()
            .map_or(vec![0], |script| vec![script.entry.len(), script.exit.len(), script.exit.len()]);
        self.kinds.resize(self.kinds.len().max(hook.id.0 as usize + lengths.len()), None);
        for (kind, items) in self.kinds[hook.id.0 as usize..].iter_mut().zip(lengths) {
            *kind = Some(Kind { hook: self.hooks.len(), body_length: body_length(items), plain: None });
        }
        self.hooks.push(HookState {
            entry_only: hook.is_entry_only(),
            hook,
            uses: first..self.uses.len(),
            may_tail_call,
            called: false,
        });
    }

    #[inline]
    fn kind(&self, kind: u32) -> Option<Kind> {
        *self.kinds.get(kind.wrapping_sub(kind::FIRST_HOOK) as usize)?
    }

    #[inline]
    pub fn body_length(&self, kind: u32) -> Option<usize> {
        self.kind(kind).map(|kind| kind.body_length)
    }

    /// If the entry needs none of the general treatment: its hook, and the `within` functions above it.
    #[inline(always)]
    fn plain(&self, calls: &Calls<Open>, thread: usize, entry: &Event) -> Option<(Plain, u64)> {
        let plain =
            self.kind(entry.kind)?.plain.filter(|_| !calls.has_suspended() && !self.instants.is_paused())?;
        match calls.threads[thread].open().last() {
            Some(top) => (top.stack() > entry.place.stack && top.data.name != plain.name)
                .then_some((plain, top.data.within)),
            None => Some((plain, 0)),
        }
    }

    /// Records a call that made no other, unless it needs the general treatment. Most calls are such.
    #[inline(always)]
    pub fn whole_call(
        &mut self,
        calls: &mut Calls<Open>,
        thread: usize,
        entry: &Event,
        end: Timestamp,
    ) -> bool {
        let Some((Plain { usage, group, .. }, _)) = self.plain(calls, thread, entry) else { return false };
        let (usage, thread) = (self.uses[usage as usize], &mut calls.threads[thread]);
        let (start, end, recursive) = thread.whole_call(group, entry.time, end);
        let label = self.output.label(usage, &[], 0);
        self.output.sink.task(&spans::lone_task(thread.key, usage, label, start..end, recursive));
        true
    }

    fn note_if_plain(&mut self, kind: u32, uses: Range<usize>, may_tail_call: bool) {
        let (usage, first) = (&self.uses[uses.start], uses.start as u32);
        let plain = |group| Plain { usage: first, group, name: usage.identity.short_name(), may_tail_call };
        if let Some(kind) = &mut self.kinds[(kind - kind::FIRST_HOOK) as usize] {
            kind.plain = usage.task.filter(|_| uses.len() == 1 && usage.is_plain).map(plain);
        }
    }

    pub fn add_piece(&mut self, writer: u32, bytes: &[u8]) {
        self.pieces.entry(writer).or_default().extend_from_slice(bytes);
    }

    pub fn is_paused(&self) -> bool {
        self.instants.is_paused()
    }

    pub fn begin_thread(&mut self, thread: ThreadKey, tid: u32) {
        self.tids.insert(thread, tid);
    }

    pub fn end_thread(&mut self, thread: ThreadKey) {
        self.flush_marker(thread);
        self.tids.remove(&thread);
        self.output.sink.thread_ended(thread);
    }

    pub fn finish(mut self, time: Timestamp) -> (S, Vec<HookId>, Vec<itt_trace::Gap>) {
        let gaps = self.finish_instants(time);
        (
            self.output.sink,
            self.hooks.iter().filter(|state| state.called).map(|state| state.hook.id).collect(),
            gaps,
        )
    }

    /// Gives `emit` the event's label and arguments. A later value replaces an earlier one with its key.
    fn describe<T>(
        &mut self,
        thread: ThreadKey,
        details: &Details,
        emit: impl FnOnce(&mut S, Label, &[Arg]) -> T,
    ) -> T {
        self.arena.reset();
        let mut args = smallvec::SmallVec::<[Arg; 8]>::new();
        let all = details.notes.iter().map(|note| &**note).chain([&details.captured]);
        for arg in all.flat_map(|captured| captured.args(&self.arena)) {
            match args
                .iter_mut()
                .take_while(|_| !details.notes.is_empty())
                .find(|earlier| earlier.key == arg.key)
            {
                Some(earlier) => *earlier = arg,
                None => args.push(arg),
            }
        }
        args.extend(
            details
                .callers
                .as_ref()
                .map(|names| Arg::new(self.output.key(callers::KEY), Value::Stack(names))),
        );
        let usage = details.captured.usage;
        let tid = || if usage.template.is_some() { self.tids.get(&thread).copied().unwrap_or(0) } else { 0 };
        let label = details.label.unwrap_or_else(|| self.output.label(usage, &args, tid()));
        emit(&mut self.output.sink, label, &args)
    }

    fn passes_every(&mut self, usage: &Usage) -> bool {
        usage.reader.every.is_none_or(|every| {
            self.counts[usage.rule] += 1;
            (self.counts[usage.rule] - 1).is_multiple_of(every.into())
        })
    }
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

    fn metadata(&mut self) -> &mut Metadata {
        self.events.metadata.entry(self.origin.image).or_default()
    }

    fn id_of(&self, captured: &Captured) -> Option<Id> {
        let value = captured.field(captured.usage.reader.id.as_ref()?)?;
        Some(Id { domain: captured.usage.domain, value })
    }

    /// Adds the metadata under the event's id, behind what it has already.
    fn inherit(&mut self, details: &mut Details) {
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
    fn judge(&mut self, details: &mut Details) -> bool {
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
