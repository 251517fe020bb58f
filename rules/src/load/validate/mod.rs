//! Checks the keys of a raw file against each other, and builds the validated rules.
//!
//! Any mistake fails the whole load, so a rule that has one is still built as far as possible: that keeps
//! it from causing false complaints about other rules.

mod capture;
mod common;
mod kinds;
mod rule_set;
mod selector;

use super::raw::{self, Field, Label, Located, OneOrMany};
use crate::{Diagnostics, Origin, Rule, RuleSet, Text};
use kinds::RawRule;
pub use rule_set::rule_set;

pub fn file(raw: &raw::File, stem: &str, set: &mut RuleSet, mistakes: &mut Diagnostics) {
    let domain = raw.domain.value.as_ref().map_or(stem, |domain| domain.0.as_str());
    let mut rules = Vec::new();
    for (span, raw) in (tables(&raw.task).chain(tables(&raw.frame)).chain(tables(&raw.marker)))
        .chain(tables(&raw.counter).chain(tables(&raw.histogram)))
        .chain(tables(&raw.metadata).chain(tables(&raw.control)))
    {
        rules.extend(common::rule(raw, Origin { span: span.clone(), is_flag: false }, domain, mistakes));
    }
    rules.sort_by_key(|rule| rule.origin.span.range.start);
    set.rules.extend(rules);
    set.types.extend_from_slice(raw.types.items());
    set.paused |= raw.paused.value == Some(true);
}

fn tables<T: RawRule>(
    field: &Field<OneOrMany<Located<T>>>,
) -> impl Iterator<Item = (&crate::source::Span, &dyn RawRule)> {
    field.items().iter().map(|table| (&table.span, &table.value as &dyn RawRule))
}

pub fn task_flag(pattern: Text, domain: &str, mistakes: &mut Diagnostics) -> Option<Rule> {
    flag(pattern, domain, mistakes, |common| raw::Task { common, ..Default::default() })
}

pub fn frame_flag(pattern: Text, domain: &str, mistakes: &mut Diagnostics) -> Option<Rule> {
    flag(pattern, domain, mistakes, |common| raw::Frame { common, ..Default::default() })
}

fn flag<T: RawRule>(
    pattern: Text,
    domain: &str,
    mistakes: &mut Diagnostics,
    table: fn(raw::Common) -> T,
) -> Option<Rule> {
    let span = pattern.span.clone();
    let pattern = mistakes.keep(Label::new(pattern).and_then(|label| label.to_function_pattern()))?;
    let function = Field { key: Some(span.clone()), value: Some(OneOrMany(vec![pattern])) };
    let raw = table(raw::Common { function, ..Default::default() });
    common::rule(&raw, Origin { span, is_flag: true }, domain, mistakes)
}

/// Complains at a key, if it is present.
fn refuse<T>(field: &Field<T>, message: &str, mistakes: &mut Diagnostics) {
    if let Some(key) = &field.key {
        mistakes.error(key, message);
    }
}
