//! The keys that every rule has.

use super::capture::captures;
use super::kinds::RawRule;
use super::selector::within;
use crate::{CounterUpdate, Diagnostic, Diagnostics, Expression, Moment, Origin, Rule, RuleKind};

pub fn rule(raw: &dyn RawRule, origin: Origin, domain: &str, mistakes: &mut Diagnostics) -> Option<Rule> {
    let common = raw.common();
    let captures = captures(&common.capture, common.at.value, mistakes);
    let within = within(common, mistakes);
    let mut rule = Rule {
        kind: raw.kind(&origin.span, mistakes)?,
        name: common.name.value.clone(),
        domain: common.domain.value.as_ref().map_or(domain, |domain| domain.0.as_str()).to_owned(),
        optional: common.optional.value == Some(true),
        origin,
        when: common.when.value.clone(),
        within,
        every: common.every.value.filter(|every| every.get() > 1),
        id: common.id.value.clone(),
        end_id: raw.end_id(),
        captures,
        signatures: common.signature.items().to_vec(),
        at: Moment::Entry,
    };
    let at = moment(common.at.value, own_expressions(&rule), mistakes);
    rule.at = match rule.kind {
        RuleKind::Task { .. } | RuleKind::Frame { .. } => common.at.value.unwrap_or(Moment::Entry),
        _ => rule.captures.iter().map(|capture| capture.at).fold(at, Moment::max),
    };
    // An event without a duration has one moment, so its captures are read then unless they say otherwise.
    let written = common.capture.value.iter().flat_map(|captures| &captures.0);
    for (capture, (_, raw)) in rule.captures.iter_mut().zip(written) {
        if !raw.at.is_present() {
            capture.at = capture.at.max(rule.at);
        }
    }
    Some(rule)
}

/// The expressions that the rule's `at` governs, other than its captures.
fn own_expressions(rule: &Rule) -> impl Iterator<Item = &Expression> {
    let of_kind = match &rule.kind {
        RuleKind::Counter { update: CounterUpdate::Set(value) | CounterUpdate::Add(value), .. } => {
            vec![value]
        }
        RuleKind::Histogram { x, y, count, .. } => x.iter().chain(y).chain(count).collect(),
        _ => Vec::new(),
    };
    rule.when.iter().chain(&rule.id).chain(of_kind)
}

/// The moment that was asked for, or else the first at which all the expressions have values.
pub fn moment<'a>(
    asked: Option<Moment>,
    expressions: impl Iterator<Item = &'a Expression>,
    mistakes: &mut Diagnostics,
) -> Moment {
    let mut moment = asked.unwrap_or(Moment::Entry);
    for expression in expressions {
        moment = moment.max(expression.earliest());
        if let (Some(Moment::Entry), Some(name)) = (asked, &expression.exit_name) {
            let span = expression.text.locate(name.clone());
            let message = format!("`{}` has no value at entry", span.text());
            mistakes.push(Diagnostic::new(&span, message).with_help("remove `at = \"entry\"`"));
        }
    }
    moment
}
