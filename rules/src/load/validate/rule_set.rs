//! Checks that involve more than one rule.

use std::collections::{BTreeSet, HashMap};

use crate::{Diagnostic, Diagnostics, MetadataTarget, Origin, Rule, RuleKind, RuleSet};

pub fn rule_set(set: &RuleSet, mistakes: &mut Diagnostics) {
    crate::bind::check_declarations(set, mistakes);
    check_name_keys(&set.rules, mistakes);
    check_histogram_names(&set.rules, mistakes);
}

/// Each `{key}` must be a capture of its rule, or one that metadata remembers under an id.
fn check_name_keys(rules: &[Rule], mistakes: &mut Diagnostics) {
    /// Bounds the search for a near name.
    const MOST_SUGGESTED: usize = 100;
    let mut remembered: HashMap<&str, BTreeSet<&str>> = HashMap::new();
    for rule in rules {
        if let RuleKind::Metadata { target: MetadataTarget::Id, .. } = rule.kind {
            remembered.entry(&rule.domain).or_default().extend(capture_keys(rule));
        }
    }
    let none = BTreeSet::new();
    for rule in rules {
        let remembered = remembered.get(rule.domain.as_str()).unwrap_or(&none);
        for (key, span) in rule.name.iter().flat_map(|name| &name.keys) {
            let is_remembered = remembered.contains(key.as_str());
            if capture_keys(rule).any(|own| own == key) || is_remembered && rule.id.is_some() {
                continue;
            }
            let mistake = Diagnostic::new(span, format!("this rule has no capture `{key}`"));
            let known: Vec<&str> =
                capture_keys(rule).chain(remembered.iter().copied()).take(MOST_SUGGESTED).collect();
            mistakes.push(if is_remembered {
                mistake.with_help("metadata remembers it under an id, so give this rule an `id` too")
            } else {
                let advice = "a name inserts the rule's captures, and metadata of its domain and `id`";
                mistake.with_help(advice).with_choices(key, &known)
            });
        }
    }
}

fn capture_keys(rule: &Rule) -> impl Iterator<Item = &str> {
    rule.captures.iter().map(|capture| capture.key.as_str())
}

fn check_histogram_names(rules: &[Rule], mistakes: &mut Diagnostics) {
    let mut first_uses: HashMap<(&str, &str), (&Origin, Option<String>)> = HashMap::new();
    for rule in rules.iter().filter(|rule| matches!(rule.kind, RuleKind::Histogram { .. })) {
        let Some(name) = &rule.name else { continue };
        let (first, place) =
            first_uses.entry((&rule.domain, name.text.as_str())).or_insert((&rule.origin, None));
        if !std::ptr::eq(*first, &rule.origin) {
            let place = place.get_or_insert_with(|| first.to_string());
            let message =
                format!("the domain `{}` already has a histogram `{name}`, at {place}", rule.domain);
            mistakes.error(&name.text.span, message);
        }
    }
}
