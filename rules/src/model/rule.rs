//! What to hook and what to record.

use std::num::{NonZeroU32, NonZeroU64};
use std::sync::Arc;
use std::time::Duration;

use super::{Action, Capture, MarkerScope, MetadataScope, Moment, Pairing};
use crate::{Expression, NameTemplate, Origin, Selector, Source, Text};

#[derive(Clone, Debug, Default)]
pub struct RuleSet {
    /// In the order written, with a file's includes before its own rules.
    pub rules: Vec<Rule>,
    /// Every file read.
    pub sources: Vec<Arc<Source>>,
    /// Recording starts paused.
    pub paused: bool,
    /// The C declarations of every file.
    pub types: Vec<Text>,
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub kind: RuleKind,
    /// Without it, events take the function's name.
    pub name: Option<NameTemplate>,
    pub domain: String,
    /// Matching nothing deserves no warning.
    pub optional: bool,
    pub origin: Origin,
    pub when: Option<Expression>,
    /// Only calls under one of these functions count.
    pub within: Option<Selector>,
    /// One call in this many counts.
    pub every: Option<NonZeroU32>,
    pub id: Option<Expression>,
    /// The id as the `end` function spells it.
    pub end_id: Option<Expression>,
    pub captures: Vec<Capture>,
    /// C prototypes of the rule's functions.
    pub signatures: Vec<Text>,
    /// For a task or frame, when its values are read unless they say otherwise. For the other kinds, when
    /// the event happens: at exit if any of the rule's values needs that.
    pub at: Moment,
}

#[derive(Clone, Debug)]
pub enum RuleKind {
    Task {
        extent: Extent,
        min_duration: Option<Duration>,
        slow: Option<Duration>,
        stack: bool,
    },
    /// `fast` is never longer than `slow`.
    Frame {
        extent: Extent,
        slow: Duration,
        fast: Duration,
        pair: Pairing,
    },
    Marker {
        function: Selector,
        scope: MarkerScope,
    },
    Counter {
        function: Selector,
        update: CounterUpdate,
    },
    /// Without `count` there is an `x`; with it there is an `x` or a `y`, and they are arrays.
    Histogram {
        function: Selector,
        x: Option<Expression>,
        y: Option<Expression>,
        count: Option<Expression>,
        buckets: Option<Buckets>,
    },
    Metadata {
        function: Selector,
        target: MetadataTarget,
    },
    Control {
        function: Selector,
        action: Action,
    },
}

/// What a task or frame spans.
#[derive(Clone, Debug)]
pub enum Extent {
    /// Each call.
    Call(Selector),
    /// From each return to the next. Only frames have it.
    Boundary(Selector),
    /// From the entry of `begin` to the return of `end`.
    Between { begin: Selector, end: Selector },
}

#[derive(Clone, Debug)]
pub enum CounterUpdate {
    Set(Expression),
    Add(Expression),
}

/// How a histogram groups `x`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Buckets {
    Log2,
    Width(NonZeroU64),
    /// A positive width that is not a whole number.
    FractionalWidth(f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetadataTarget {
    /// Every later event with the rule's `id`.
    Id,
    /// The current entity of a scope.
    Scope(MetadataScope),
}
