//! Tasks and frames: those of one call, and those that run from one call to another.

use std::ops::Range;
use std::sync::Arc;

use itt_rules::{Extent, Pairing, RuleKind};
use itt_trace::{Arg, Ending, Frame, FrameType, Label, Nanos, Placement, Sink, Task, ThreadKey, Timestamp};
use rustc_hash::FxHashMap;

use super::usage::Usage;
use super::values::Captured;
use super::{Details, Of, Open, metadata};
use crate::hooks::Part;
use crate::record::calls::Call;
use crate::record::round::ImageId;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct SpanKey {
    rule: usize,
    thread: Option<ThreadKey>,
    id: Option<u64>,
}

struct Span {
    thread: ThreadKey,
    start: Timestamp,
    details: Box<Details>,
}

#[derive(Default)]
pub struct Spans {
    open: FxHashMap<ImageId, FxHashMap<SpanKey, Span>>,
    frame_counts: FxHashMap<Label, u64>,
}

#[inline]
pub fn task<'a>(
    call: &Call<Open>,
    usage: &Usage,
    label: Label,
    end: Timestamp,
    ending: Ending,
    args: &'a [Arg<'a>],
) -> Task<'a> {
    let placement = if call.nested { Placement::Thread } else { Placement::Fiber };
    let &Call { thread, start, in_children, recursive, .. } = call;
    rated(
        usage,
        Task {
            thread,
            label,
            start,
            end: end.max(start),
            in_children,
            recursive,
            placement,
            ending,
            slow: false,
            args,
        },
    )
}

/// A task that has returned, with no values and no tasks under it.
#[inline]
pub fn lone_task(
    thread: ThreadKey,
    usage: &Usage,
    label: Label,
    time: Range<Timestamp>,
    recursive: bool,
) -> Task<'static> {
    let (Range { start, end }, placement, ending) = (time, Placement::Thread, Ending::Returned);
    rated(
        usage,
        Task {
            thread,
            label,
            start,
            end,
            in_children: Nanos(0),
            recursive,
            placement,
            ending,
            slow: false,
            args: &[],
        },
    )
}

#[inline]
fn rated<'a>(usage: &Usage, task: Task<'a>) -> Task<'a> {
    let placement = if task.duration() < usage.min_duration { Placement::Hidden } else { task.placement };
    Task { placement, slow: task.duration() > usage.slow, ..task }
}

impl<S: Sink> Of<'_, S> {
    pub(super) fn ended_with(
        &mut self,
        call: &Call<Open>,
        mut details: Box<Details>,
        end: Timestamp,
        ending: Ending,
    ) {
        let (usage, thread) = (details.captured.usage, call.thread);
        if usage.part == Part::End {
            return self.end_span(thread, details, end, ending);
        }
        details.captured.duration = end.since(call.start);
        if !self.judge(&mut details) {
            return;
        }
        self.inherit(&mut details);
        match (&self.events.rules.rules[usage.rule].kind, usage.part) {
            (RuleKind::Task { .. }, Part::Call) => {
                self.events.describe(thread, &details, |sink, label, args| {
                    sink.task(&task(call, usage, label, end, ending, args))
                });
            }
            (RuleKind::Frame { .. }, Part::Call) => {
                self.emit(Span { thread, start: call.start, details }, end, ending)
            }
            // What is to happen at a return does not if there is none.
            _ if ending != Ending::Returned => {}
            (_, Part::Boundary) => self.pass_boundary(thread, details, end),
            _ => self.happen(thread, details, call.start..end),
        }
    }

    /// Nothing if the rule has an id, and it was unreadable.
    fn key(&self, thread: ThreadKey, captured: &Captured) -> Option<SpanKey> {
        let usage = captured.usage;
        let per_thread =
            matches!(self.events.rules.rules[usage.rule].kind, RuleKind::Frame { pair: Pairing::Thread, .. });
        let id =
            usage.reader.id.as_ref().filter(|_| usage.part != Part::Boundary).map(|id| captured.field(id));
        Some(SpanKey {
            rule: usage.rule,
            thread: per_thread.then_some(thread),
            id: id.map_or(Some(None), |id| id.map(Some))?,
        })
    }

    fn open_spans(&mut self) -> &mut FxHashMap<SpanKey, Span> {
        self.events.spans.open.entry(self.origin.image).or_default()
    }

    pub(super) fn begin_span(&mut self, thread: ThreadKey, details: Box<Details>, call: Range<Timestamp>) {
        match self.key(thread, &details.captured) {
            Some(key) => {
                _ = self.open_spans().entry(key).or_insert(Span { thread, start: call.start, details })
            }
            None => self.events.instants.note_unreadable(details.captured.usage.rule),
        }
    }

    fn end_span(&mut self, thread: ThreadKey, mut details: Box<Details>, end: Timestamp, ending: Ending) {
        let key = self.key(thread, &details.captured);
        let start = key.and_then(|key| self.open_spans().get(&key).map(|span| span.start));
        details.captured.duration = start.map_or(Nanos(0), |start| end.since(start));
        let counts = self.judge(&mut details);
        match key.and_then(|key| self.open_spans().remove(&key)) {
            Some(mut span) if counts => {
                self.inherit(&mut span.details);
                span.details.notes.push(Arc::new(details.captured));
                self.emit(span, end, ending);
            }
            None if counts => {
                self.events.describe(thread, &details, |sink, label, _| sink.unmatched_ends(label, 1))
            }
            _ => {}
        }
    }

    /// A frame has the values of the call that ends it.
    fn pass_boundary(&mut self, thread: ThreadKey, mut details: Box<Details>, time: Timestamp) {
        let Some(key) = self.key(thread, &details.captured) else { return };
        if self.events.instants.is_paused() {
            return drop(self.open_spans().remove(&key));
        }
        let bare = Box::new(Details::new(Captured::bare(details.captured.usage)));
        let previous = self.open_spans().insert(key, Span { thread, start: time, details: bare });
        if let Some(span) = previous.filter(|_| self.events.passes_every(details.captured.usage)) {
            details.notes.extend(span.details.notes);
            self.emit(Span { details, ..span }, time, Ending::Returned);
        }
    }

    /// Gives the note to the latest frame that is open on this thread, or in its process, if there is one.
    pub(super) fn note_on_open_frame(&mut self, thread: ThreadKey, note: &Arc<Captured>) -> bool {
        let rules = self.events.rules.clone();
        let is_frame = |key: &SpanKey| matches!(rules.rules[key.rule].kind, RuleKind::Frame { .. });
        let frames = self
            .open_spans()
            .iter_mut()
            .filter(|(key, _)| is_frame(key) && key.thread.is_none_or(|own| own == thread));
        let latest = frames.map(|(_, span)| span).max_by_key(|span| span.start);
        latest.map(|span| metadata::replace(&mut span.details.notes, note.clone())).is_some()
    }

    fn emit(&mut self, Span { thread, start, details }: Span, end: Timestamp, ending: Ending) {
        let (usage, end) = (details.captured.usage, end.max(start));
        let RuleKind::Frame { slow, fast, .. } = self.events.rules.rules[usage.rule].kind else {
            let (in_children, placement) = (Nanos(0), Placement::Paired);
            return self.events.describe(thread, &details, |sink, label, args| {
                sink.task(&rated(
                    usage,
                    Task {
                        thread,
                        label,
                        start,
                        end,
                        in_children,
                        recursive: false,
                        placement,
                        ending,
                        slow: false,
                        args,
                    },
                ));
            });
        };
        let frame_type = match u128::from(end.since(start).0) {
            time if time > slow.as_nanos() => FrameType::Slow,
            time if time < fast.as_nanos() => FrameType::Fast,
            _ => FrameType::Good,
        };
        let mut counts = std::mem::take(&mut self.events.spans.frame_counts);
        self.events.describe(thread, &details, |sink, label, args| {
            let count = counts.entry(label).or_default();
            sink.frame(&Frame { thread, label, number: *count, start, end, frame_type, ending, args });
            *count += 1;
        });
        self.events.spans.frame_counts = counts;
    }

    pub(super) fn end_spans(&mut self, time: Timestamp) {
        let mut open: Vec<_> =
            self.events.spans.open.remove(&self.origin.image).into_iter().flatten().collect();
        // After the last boundary there is no frame.
        open.retain(|(key, _)| {
            !matches!(
                self.events.rules.rules[key.rule].kind,
                RuleKind::Frame { extent: Extent::Boundary(_), .. }
            )
        });
        open.sort_by_key(|(_, span)| span.start);
        open.into_iter().for_each(|(_, span)| self.emit(span, time, Ending::Unfinished));
    }
}
