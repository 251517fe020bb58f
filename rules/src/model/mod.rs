//! Rules in their validated form.

mod capture;
mod keywords;
mod rule;

pub use capture::{Capture, CaptureValue, Names};
pub(crate) use keywords::Keyword;
pub use keywords::{Action, CaptureType, MarkerScope, MetadataScope, Moment, Pairing};
pub use rule::{Buckets, CounterUpdate, Extent, MetadataTarget, Rule, RuleKind, RuleSet};
