//! Applies the rules: turns the records of hooks, and the calls that they pair into, into events.

mod callers;
mod hooked_calls;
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
use itt_trace::{Arg, Label, ProcessKey, Sink, ThreadKey, Timestamp, Value};
use rustc_hash::FxHashMap;

use super::calls::Calls;
use super::merge::Event;
use super::round::ImageId;
use crate::hooks::{Hook, HookId};
use crate::stacks::Spaces;
use callers::Callers;
use instants::Instants;
use metadata::{Metadata, Notes};
use output::Output;
use spans::Spans;
use usage::Usage;
use values::Captured;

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
