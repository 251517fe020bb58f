//! The keys that are particular to each kind of rule.

use std::time::Duration;

use super::refuse;
use super::selector::{extent, function};
use crate::load::raw::{self, Common};
use crate::source::Span;
use crate::{
    CounterUpdate, Diagnostics, Expression, MarkerScope, MetadataScope, MetadataTarget, Pairing, RuleKind,
};

/// 40 frames a second.
const DEFAULT_SLOW: Duration = Duration::from_millis(25);
/// 100 frames a second.
const DEFAULT_FAST: Duration = Duration::from_millis(10);

pub trait RawRule {
    fn common(&self) -> &Common;

    /// `rule` is the table's header. Gives nothing only after a mistake has been reported.
    fn kind(&self, rule: &Span, mistakes: &mut Diagnostics) -> Option<RuleKind>;

    fn end_id(&self) -> Option<Expression> {
        None
    }
}

impl RawRule for raw::Task {
    fn common(&self) -> &Common {
        &self.common
    }

    fn kind(&self, rule: &Span, mistakes: &mut Diagnostics) -> Option<RuleKind> {
        Some(RuleKind::Task {
            extent: extent(&self.common, &self.ends, None, rule, mistakes),
            min_duration: self.min_duration.value.as_ref().map(|time| time.0),
            slow: self.slow.value.as_ref().map(|time| time.0),
            stack: self.stack.value == Some(true),
        })
    }

    fn end_id(&self) -> Option<Expression> {
        self.ends.end_id.value.clone()
    }
}

impl RawRule for raw::Frame {
    fn common(&self) -> &Common {
        &self.common
    }

    fn kind(&self, rule: &Span, mistakes: &mut Diagnostics) -> Option<RuleKind> {
        let [slow, fast] = [&self.slow, &self.fast].map(|field| field.value.as_ref().map(|time| time.0));
        // A default gives way to the threshold that was written.
        let slow = slow.unwrap_or(DEFAULT_SLOW.max(fast.unwrap_or_default()));
        let fast = fast.unwrap_or(DEFAULT_FAST.min(slow));
        if fast > slow {
            refuse(&self.fast, &format!("`fast` ({fast:?}) is longer than `slow` ({slow:?})"), mistakes);
        }
        Some(RuleKind::Frame {
            extent: extent(&self.common, &self.ends, Some(&self.boundary), rule, mistakes),
            slow,
            fast,
            pair: self.pair.value.unwrap_or(Pairing::Thread),
        })
    }

    fn end_id(&self) -> Option<Expression> {
        self.ends.end_id.value.clone()
    }
}

impl RawRule for raw::Marker {
    fn common(&self) -> &Common {
        &self.common
    }

    fn kind(&self, rule: &Span, mistakes: &mut Diagnostics) -> Option<RuleKind> {
        let scope = self.scope.value.unwrap_or(MarkerScope::Thread);
        Some(RuleKind::Marker { function: function(&self.common, rule, mistakes), scope })
    }
}

impl RawRule for raw::Counter {
    fn common(&self) -> &Common {
        &self.common
    }

    fn kind(&self, rule: &Span, mistakes: &mut Diagnostics) -> Option<RuleKind> {
        let function = function(&self.common, rule, mistakes);
        if self.value.is_present() {
            refuse(&self.add, "a counter has either `value` or `add`", mistakes);
        } else if !self.add.is_present() {
            mistakes.error(rule, "a counter needs `value`, which sets it, or `add`, which changes it");
        }
        let set = self.value.value.clone().map(CounterUpdate::Set);
        let update = set.or_else(|| self.add.value.clone().map(CounterUpdate::Add))?;
        Some(RuleKind::Counter { function, update })
    }
}

impl RawRule for raw::Histogram {
    fn common(&self) -> &Common {
        &self.common
    }

    fn kind(&self, rule: &Span, mistakes: &mut Diagnostics) -> Option<RuleKind> {
        if !(self.x.is_present() || self.count.is_present() && self.y.is_present()) {
            mistakes.error(rule, "a histogram needs `x`, or an array `y` and its `count`");
        }
        Some(RuleKind::Histogram {
            function: function(&self.common, rule, mistakes),
            x: self.x.value.clone(),
            y: self.y.value.clone(),
            count: self.count.value.clone(),
            buckets: self.buckets.value,
        })
    }
}

impl RawRule for raw::Metadata {
    fn common(&self) -> &Common {
        &self.common
    }

    fn kind(&self, rule: &Span, mistakes: &mut Diagnostics) -> Option<RuleKind> {
        let captures = &self.common.capture;
        if !captures.is_present() || captures.value.as_ref().is_some_and(|captures| captures.0.is_empty()) {
            mistakes.error(rule, "a metadata rule needs a `capture`");
        }
        let target = if self.common.id.is_present() {
            refuse(&self.scope, "metadata is attached either to an `id` or to a `scope`", mistakes);
            MetadataTarget::Id
        } else {
            MetadataTarget::Scope(self.scope.value.unwrap_or(MetadataScope::Task))
        };
        Some(RuleKind::Metadata { function: function(&self.common, rule, mistakes), target })
    }
}

impl RawRule for raw::Control {
    fn common(&self) -> &Common {
        &self.common
    }

    fn kind(&self, rule: &Span, mistakes: &mut Diagnostics) -> Option<RuleKind> {
        let function = function(&self.common, rule, mistakes);
        if !self.action.is_present() {
            mistakes.error(rule, "a control rule needs an `action`: \"pause\" or \"resume\"");
        }
        Some(RuleKind::Control { function, action: self.action.value.as_ref()?.0 })
    }
}
