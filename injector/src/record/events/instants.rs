//! The events that take no time: markers, counters, histograms, metadata and controls.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use itt_rules::{
    Action, Buckets, CounterUpdate, MarkerScope, MetadataScope, MetadataTarget, RuleKind, RuleSet,
};
use itt_trace::{Counter, Gap, Label, Marker, Number, ProcessKey, Scope, Sink, ThreadKey, Timestamp};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::usage::Usage;
use super::values::Captured;
use super::{Details, Events, Of, Open, metadata};
use crate::hooks::Part;
use crate::record::calls::Thread;

type HeldMarker = (Scope, Timestamp, Box<Details>);

pub struct Instants {
    paused_since: Option<Timestamp>,
    counters: FxHashMap<(ProcessKey, Label), Number>,
    /// If some rule adds metadata to markers, each thread's last one is held back.
    last_markers: Option<FxHashMap<ThreadKey, HeldMarker>>,
    /// By rule: the calls that gave nothing, or less than they had, for want of a readable value.
    incomplete: BTreeMap<usize, u64>,
}

impl Instants {
    pub fn new(rules: &RuleSet, start: Timestamp) -> Self {
        let for_markers = |kind: &RuleKind| {
            matches!(kind, RuleKind::Metadata { target: MetadataTarget::Scope(MetadataScope::Marker), .. })
        };
        Self {
            paused_since: rules.paused.then_some(start),
            counters: FxHashMap::default(),
            last_markers: rules.rules.iter().any(|rule| for_markers(&rule.kind)).then(FxHashMap::default),
            incomplete: BTreeMap::new(),
        }
    }

    #[inline]
    pub fn is_paused(&self) -> bool {
        self.paused_since.is_some()
    }

    pub fn note_unreadable(&mut self, rule: usize) {
        *self.incomplete.entry(rule).or_default() += 1;
    }
}

impl<S: Sink> Events<S> {
    /// What later events depend on goes on through a pause.
    pub(super) fn is_silenced_by_pause(&self, usage: &Usage) -> bool {
        match self.rules.rules[usage.rule].kind {
            RuleKind::Control { .. }
            | RuleKind::Counter { .. }
            | RuleKind::Metadata { target: MetadataTarget::Id, .. } => false,
            _ => matches!(usage.part, Part::Call | Part::Begin),
        }
    }

    pub(super) fn flush_marker(&mut self, thread: ThreadKey) {
        if let Some((scope, time, details)) =
            self.instants.last_markers.as_mut().and_then(|markers| markers.remove(&thread))
        {
            self.mark(thread, scope, time, &details);
        }
    }

    fn mark(&mut self, thread: ThreadKey, scope: Scope, time: Timestamp, details: &Details) {
        self.describe(thread, details, |sink, label, args| sink.marker(&Marker { scope, label, time, args }));
    }

    fn set_paused(&mut self, paused: bool, time: Timestamp) {
        match (paused, self.instants.paused_since) {
            (true, None) => self.instants.paused_since = Some(time),
            (false, Some(since)) => {
                self.instants.paused_since = None;
                self.output.sink.paused(since, time.max(since));
            }
            _ => {}
        }
    }

    pub(super) fn finish_instants(&mut self, time: Timestamp) -> Vec<Gap> {
        self.set_paused(false, time);
        let gap = |(&rule, &events): (&usize, &u64)| {
            let reason = format!(
                "the rule at {} met values that were unreadable, or too many",
                self.rules.rules[rule].origin
            );
            Gap::Lost { events, reason }
        };
        let gaps: Vec<_> = self.instants.incomplete.iter().map(gap).collect();
        gaps.iter().for_each(|gap| self.output.sink.gap(gap));
        gaps
    }
}

impl<S: Sink> Of<'_, S> {
    /// The event happens at the end of `call`, which is its start too if the rule is for the entry.
    pub(super) fn happen(&mut self, thread: ThreadKey, details: Box<Details>, call: Range<Timestamp>) {
        let (rules, rule, time) = (self.events.rules.clone(), details.captured.usage.rule, call.end);
        let complete = match rules.rules[rule].kind {
            RuleKind::Task { .. } | RuleKind::Frame { .. } => return self.begin_span(thread, details, call),
            RuleKind::Control { action, .. } => return self.events.set_paused(action == Action::Pause, time),
            RuleKind::Marker { scope, .. } => return self.marker(thread, scope, time, details),
            RuleKind::Metadata { target, .. } => self.note(thread, target, time, *details),
            RuleKind::Counter { ref update, .. } => {
                self.count(thread, matches!(update, CounterUpdate::Add(_)), time, &details)
            }
            RuleKind::Histogram { buckets, .. } => self.submit(thread, buckets, &details),
        };
        if complete.is_none() {
            self.events.instants.note_unreadable(rule);
        }
    }

    fn marker(&mut self, thread: ThreadKey, scope: MarkerScope, time: Timestamp, details: Box<Details>) {
        let scope = match scope {
            MarkerScope::Thread => Scope::Thread(thread),
            MarkerScope::Process => Scope::Process(self.origin.process),
            MarkerScope::Global => Scope::Global,
        };
        self.events.flush_marker(thread);
        match &mut self.events.instants.last_markers {
            Some(markers) => drop(markers.insert(thread, (scope, time, details))),
            None => self.events.mark(thread, scope, time, &details),
        }
    }

    fn note(
        &mut self,
        thread: ThreadKey,
        target: MetadataTarget,
        time: Timestamp,
        details: Details,
    ) -> Option<()> {
        let last_marker =
            self.events.instants.last_markers.as_mut().and_then(|markers| markers.get_mut(&thread));
        let scope = match (target, last_marker) {
            (MetadataTarget::Id, _) => {
                let id = self.id_of(&details.captured)?;
                self.metadata().add(id, Arc::new(details.captured));
                return Some(());
            }
            (MetadataTarget::Scope(MetadataScope::Marker), Some((.., marker))) => {
                metadata::replace(&mut marker.notes, Arc::new(details.captured));
                return Some(());
            }
            (MetadataTarget::Scope(MetadataScope::Task | MetadataScope::Frame), _) => {
                self.pending.push((Arc::new(details.captured), time));
                return Some(());
            }
            (MetadataTarget::Scope(MetadataScope::Marker | MetadataScope::Thread), _) => {
                Scope::Thread(thread)
            }
            (MetadataTarget::Scope(MetadataScope::Process), _) => Scope::Process(self.origin.process),
            (MetadataTarget::Scope(MetadataScope::Global), _) => Scope::Global,
        };
        self.describe_scope(thread, scope, time, &details);
        Some(())
    }

    fn describe_scope(&mut self, thread: ThreadKey, scope: Scope, time: Timestamp, details: &Details) {
        self.events.describe(thread, details, |sink, label, args| {
            sink.metadata(&Marker { scope, label, time, args })
        });
    }

    /// Gives each note to the thread's current task or frame, or else to the thread.
    pub(super) fn deliver_notes(&mut self, thread: &mut Thread<Open>) {
        for (note, time) in std::mem::take(&mut self.pending) {
            let (rules, uses, key) = (&self.events.rules.rules, &self.events.uses, thread.key);
            let for_frame = matches!(
                rules[note.usage.rule].kind,
                RuleKind::Metadata { target: MetadataTarget::Scope(MetadataScope::Frame), .. }
            );
            let is_wanted = |usage: &Usage| match rules[usage.rule].kind {
                RuleKind::Frame { .. } => for_frame && usage.part == Part::Call,
                _ => !for_frame && usage.task.is_some(),
            };
            let mut calls = thread.open_mut().iter_mut().rev().filter(|call| !call.data.silent);
            if let Some(call) = calls.find(|call| is_wanted(uses[call.data.usage as usize])) {
                let bare = || Box::new(Details::new(Captured::bare(uses[call.data.usage as usize])));
                metadata::replace(&mut call.data.details.get_or_insert_with(bare).notes, note);
            } else if !(for_frame && self.note_on_open_frame(key, &note)) {
                self.describe_scope(key, Scope::Thread(key), time, &Details::new(Captured::clone(&note)));
            }
        }
    }

    fn count(&mut self, thread: ThreadKey, adds: bool, time: Timestamp, details: &Details) -> Option<()> {
        let amount = *details.captured.numbers(details.captured.usage.reader.amount.as_ref()?)?.0.first()?;
        let (process, label) =
            (self.origin.process, self.events.describe(thread, details, |_, label, _| label));
        let total = self.events.instants.counters.entry((process, label)).or_insert(Number::ZERO);
        if adds {
            *total += amount
        } else {
            *total = amount
        }
        let value = *total;
        if !self.events.instants.is_paused() {
            self.events.output.sink.counter(&Counter { process, label, time, value });
        }
        Some(())
    }

    fn submit(&mut self, thread: ThreadKey, buckets: Option<Buckets>, details: &Details) -> Option<()> {
        let reader = &details.captured.usage.reader;
        let read = |numbers: &Option<_>| {
            numbers.as_ref().map_or(Some(None), |numbers| details.captured.numbers(numbers).map(Some))
        };
        let (xs, ys) = (read(&reader.x)?, read(&reader.y)?);
        let (count, cut) = xs.as_ref().or(ys.as_ref()).map(|(numbers, cut)| (numbers.len(), *cut))?;
        let at = |numbers: &Option<(SmallVec<_>, bool)>, index: usize| {
            numbers.as_ref().and_then(|(numbers, _)| numbers.get(index).copied())
        };
        let point = |index| {
            (
                bucket(at(&xs, index).unwrap_or((index as u64).into()), buckets),
                at(&ys, index).unwrap_or(1u64.into()),
            )
        };
        let points: SmallVec<[_; 1]> = (0..count).map(point).collect();
        self.events.describe(thread, details, |sink, label, _| sink.histogram(label, &points));
        (!cut).then_some(())
    }
}

/// The bound of the value's bucket: the lower one, or for `log2` the one nearer to zero.
fn bucket(x: Number, buckets: Option<Buckets>) -> Number {
    let real = x.to_f64();
    match (buckets, x) {
        (None, _) | (Some(Buckets::Log2), Number::Integer(0) | Number::Real(0.0)) => x,
        (Some(Buckets::Log2), Number::Integer(x)) => Number::Integer(x.signum() << x.unsigned_abs().ilog2()),
        (Some(Buckets::Log2), _) => Number::Real(real.abs().log2().floor().exp2().copysign(real)),
        (Some(Buckets::Width(width)), Number::Integer(x)) => {
            Number::Integer(x - x.rem_euclid(width.get().into()))
        }
        (Some(Buckets::Width(width)), _) => Number::Real(real - real.rem_euclid(width.get() as f64)),
        (Some(Buckets::FractionalWidth(width)), _) => Number::Real((real / width).floor() * width),
    }
}
