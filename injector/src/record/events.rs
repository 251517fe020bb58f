//! Applies the rules: turns paired calls into tasks and frames.

use std::ops::Range;
use std::sync::Arc;

use itt_abi::events::kind;
use itt_rules::{Extent, Pairing, RuleKind, RuleSet};
use itt_trace::{
    Ending, Frame, FrameType, Label, Nanos, Placement, ProcessKey, Sink, Task, ThreadKey, Timestamp,
};
use rustc_hash::FxHashMap;

use super::calls::{Call, Calls, Listener};
use super::merge::Event;
use super::round::ImageId;
use crate::hooks::{Hook, HookId, Identity, Part, Use};

#[derive(Clone, Copy)]
pub struct Origin {
    pub image: ImageId,
    pub process: ProcessKey,
    /// Among the image's threads.
    pub thread: usize,
}

/// What is kept with an open call.
#[derive(Clone, Copy, Debug)]
pub struct Open {
    usage: u32,
    /// It only continues a call that is recorded already.
    silent: bool,
}

struct HookState {
    uses: Range<u32>,
    identity: Identity,
    may_tail_call: bool,
    called: bool,
}

struct UseState {
    usage: Use,
    identity: Identity,
    is_task: bool,
    label: Option<Label>,
}

/// A frame or task that runs from one call to another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct SpanKey {
    image: ImageId,
    rule: usize,
    thread: Option<ThreadKey>,
}

#[derive(Clone, Copy)]
struct Span {
    thread: ThreadKey,
    label: Label,
    start: Timestamp,
}

pub struct Events<S> {
    pub sink: S,
    rules: Arc<RuleSet>,
    hooks: Vec<Option<HookState>>,
    uses: Vec<UseState>,
    labels: FxHashMap<(String, String), Label>,
    frame_counts: FxHashMap<Label, u64>,
    spans: FxHashMap<SpanKey, Span>,
}

pub struct OfImage<'a, S> {
    events: &'a mut Events<S>,
    image: ImageId,
}

impl<S: Sink> Events<S> {
    pub fn new(rules: Arc<RuleSet>, sink: S) -> Self {
        let (hooks, uses, labels, frame_counts, spans) = Default::default();
        Self { sink, rules, hooks, uses, labels, frame_counts, spans }
    }

    pub fn of(&mut self, image: ImageId) -> OfImage<'_, S> {
        OfImage { events: self, image }
    }

    pub fn add_hook(&mut self, hook: Hook) {
        let index = hook.id.0 as usize;
        if self.hooks.len() <= index {
            self.hooks.resize_with(index + 1, || None);
        }
        let first = self.uses.len() as u32;
        for usage in hook.uses {
            let is_task =
                matches!(self.rules.rules[usage.rule].kind, RuleKind::Task { extent: Extent::Call(_), .. });
            self.uses.push(UseState { usage, identity: hook.identity, is_task, label: None });
        }
        let uses = first..self.uses.len() as u32;
        self.hooks[index] = Some(HookState {
            uses,
            identity: hook.identity,
            may_tail_call: hook.may_tail_call,
            called: false,
        });
    }

    #[inline]
    pub fn body_length(&self, kind: u32) -> Option<usize> {
        self.hooks.get((kind - kind::FIRST_HOOK) as usize)?.as_ref().map(|_| 0)
    }

    #[inline]
    pub fn hook_record(&mut self, calls: &mut Calls<Open>, origin: Origin, event: &Event) {
        let Some(Some(hook)) = self.hooks.get_mut((event.kind - kind::FIRST_HOOK) as usize) else { return };
        hook.called = true;
        let (uses, identity, may_tail_call) = (hook.uses.clone(), hook.identity, hook.may_tail_call);
        let entry = calls.at(origin.thread, event.time, &mut self.of(origin.image)).enter(
            event.place,
            event.kind,
            may_tail_call,
        );
        let thread = &mut calls.threads[origin.thread];
        let continues = thread
            .open()
            .last()
            .is_some_and(|top| identity.continues(self.uses[top.data.usage as usize].identity));
        let outer: Vec<_> = if continues {
            thread.innermost().iter().map(|call| call.data.usage).collect()
        } else {
            Vec::new()
        };
        for index in uses {
            let usage = &self.uses[index as usize];
            let (rule, part, is_task) = (usage.usage.rule, usage.usage.part, usage.is_task);
            let silent = outer
                .iter()
                .map(|&outer| &self.uses[outer as usize].usage)
                .any(|outer| (outer.rule, outer.part) == (rule, part));
            let task = (is_task && !silent).then(|| self.label(index));
            thread.begin(entry, event.time, task, Open { usage: index, silent });
            if part == Part::Begin && !silent {
                let span = Span { thread: thread.key, label: self.label(index), start: event.time };
                self.spans.entry(self.span_key(origin.image, rule, thread.key)).or_insert(span);
            }
        }
    }

    #[inline]
    fn label(&mut self, usage: u32) -> Label {
        self.uses[usage as usize].label.unwrap_or_else(|| self.new_label(usage))
    }

    fn new_label(&mut self, usage: u32) -> Label {
        let state = &mut self.uses[usage as usize];
        let rule = &self.rules.rules[state.usage.rule];
        let name = rule.name.as_ref().map_or_else(|| state.usage.name.clone(), ToString::to_string);
        let next = Label(self.labels.len() as u32);
        let label = *self.labels.entry((name, rule.domain.clone())).or_insert_with_key(|(name, domain)| {
            self.sink.label(next, name, domain);
            next
        });
        *state.label.insert(label)
    }

    fn span_key(&self, image: ImageId, rule: usize, thread: ThreadKey) -> SpanKey {
        let per_thread = matches!(self.rules.rules[rule].kind, RuleKind::Frame { pair: Pairing::Thread, .. });
        SpanKey { image, rule, thread: per_thread.then_some(thread) }
    }

    fn end_other(&mut self, image: ImageId, call: &Call<Open>, end: Timestamp, ending: Ending) {
        let Use { rule, part, .. } = self.uses[call.data.usage as usize].usage;
        let key = self.span_key(image, rule, call.thread);
        let label = self.label(call.data.usage);
        let span = match part {
            Part::Call => Some(Span { thread: call.thread, label, start: call.start }),
            Part::Boundary if ending == Ending::Returned => {
                self.spans.insert(key, Span { thread: call.thread, label, start: end })
            }
            Part::End => self.spans.remove(&key).or_else(|| {
                self.sink.unmatched_ends(label, 1);
                None
            }),
            Part::Boundary | Part::Begin => None,
        };
        if let Some(span) = span {
            self.emit_span(rule, span, end, ending);
        }
    }

    fn emit_span(
        &mut self,
        rule: usize,
        Span { thread, label, start }: Span,
        end: Timestamp,
        ending: Ending,
    ) {
        let end = end.max(start);
        if let RuleKind::Frame { slow, fast, .. } = self.rules.rules[rule].kind {
            let frame_type = match u128::from(end.since(start).0) {
                time if time > slow.as_nanos() => FrameType::Slow,
                time if time < fast.as_nanos() => FrameType::Fast,
                _ => FrameType::Good,
            };
            let count = self.frame_counts.entry(label).or_default();
            self.sink.frame(&Frame {
                thread,
                label,
                number: *count,
                start,
                end,
                frame_type,
                ending,
                args: &[],
            });
            *count += 1;
        } else {
            let (in_children, placement) = (Nanos(0), Placement::Paired);
            self.sink.task(&Task {
                thread,
                label,
                start,
                end,
                in_children,
                recursive: false,
                placement,
                ending,
                slow: false,
                args: &[],
            });
        }
    }

    pub fn end_thread(&mut self, thread: ThreadKey) {
        self.sink.thread_ended(thread);
    }

    pub fn end_image(&mut self, image: ImageId, time: Timestamp) {
        let open: Vec<_> = self.spans.extract_if(|key, _| key.image == image).collect();
        for (key, span) in open {
            // After the last boundary there is no frame.
            if !matches!(self.rules.rules[key.rule].kind, RuleKind::Frame { extent: Extent::Boundary(_), .. })
            {
                self.emit_span(key.rule, span, time, Ending::Unfinished);
            }
        }
    }

    pub fn finish(self) -> (S, Vec<HookId>) {
        let called =
            self.hooks.iter().zip(0..).filter(|(hook, _)| hook.as_ref().is_some_and(|hook| hook.called));
        let called = called.map(|(_, index)| HookId(index)).collect();
        (self.sink, called)
    }
}

impl<S: Sink> Listener<Open> for OfImage<'_, S> {
    #[inline]
    fn ended(&mut self, call: Call<Open>, end: Timestamp, ending: Ending) {
        match call.task {
            Some(label) => self.events.sink.task(&Task {
                thread: call.thread,
                label,
                start: call.start,
                end: end.max(call.start),
                in_children: call.in_children,
                recursive: call.recursive,
                placement: if call.nested { Placement::Thread } else { Placement::Fiber },
                ending,
                slow: false,
                args: &[],
            }),
            None if call.data.silent => {}
            None => self.events.end_other(self.image, &call, end, ending),
        }
    }
}
