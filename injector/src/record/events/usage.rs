//! One rule's use of one hooked function, in the form that each call needs.

use std::sync::OnceLock;

use itt_rules::{Extent, Moment, NameTemplate, Rule, RuleKind};
use itt_trace::{Key, Label, Nanos, Sink};

use super::output::Output;
use crate::hooks::program::Reader;
use crate::hooks::{Identity, Part, Use};

pub struct Usage {
    pub rule: usize,
    pub part: Part,
    pub identity: Identity,
    pub reader: Reader,
    /// Beside the reader's captures.
    pub keys: Vec<Key>,
    pub domain: usize,
    /// The events' name, unless there is a template and all that it names is there.
    pub name: String,
    pub template: Option<NameTemplate>,
    /// That of `name`, once it has been used, if there is no template.
    pub label: OnceLock<Label>,
    /// For a task on its thread's track: a number that all with the same name or template share.
    pub task: Option<u32>,
    /// The bit that stands for being under a call of the rule's `within`, or 0.
    pub within: u64,
    pub min_duration: Nanos,
    pub slow: Nanos,
    /// Its calls carry no values, and none is left out.
    pub is_plain: bool,
}

impl Usage {
    pub fn new(
        usage: &Use,
        reader: &Reader,
        identity: Identity,
        rule: &Rule,
        within: u64,
        output: &mut Output<impl Sink>,
    ) -> Self {
        let literal = rule.name.as_ref().and_then(NameTemplate::as_literal);
        let template = rule.name.clone().filter(|_| literal.is_none());
        let (name, domain) = (literal.unwrap_or(&usage.name).to_owned(), output.domain(&rule.domain));
        let (min_duration, slow) = match rule.kind {
            RuleKind::Task { min_duration, slow, .. } => (min_duration, slow),
            _ => (None, None),
        };
        let nanos = |time: std::time::Duration| Nanos(time.as_nanos() as u64);
        let is_task =
            matches!((&rule.kind, usage.part), (RuleKind::Task { extent: Extent::Call(_), .. }, Part::Call));
        let has_values = !reader.captures.is_empty()
            || reader.id.is_some()
            || reader.stack.is_some()
            || template.is_some();
        let is_filtered =
            reader.filter.is_some() || reader.when.is_some() || reader.every.is_some() || within != 0;
        Self {
            rule: usage.rule,
            part: usage.part,
            identity,
            keys: reader.captures.iter().map(|capture| output.key(&capture.key)).collect(),
            reader: reader.clone(),
            task: is_task.then(|| {
                output.task_group(domain, template.as_ref().map_or_else(|| name.clone(), ToString::to_string))
            }),
            domain,
            name,
            template,
            label: OnceLock::new(),
            within,
            min_duration: min_duration.map_or(Nanos(0), nanos),
            slow: slow.map_or(Nanos(u64::MAX), nanos),
            is_plain: is_task && !has_values && !is_filtered,
        }
    }

    /// Whether a call's name can be told as it begins.
    pub fn is_named_at_entry(&self) -> bool {
        let moments = self.reader.captures.iter().map(|capture| capture.at);
        moments.chain(self.reader.id.as_ref().map(|id| id.at)).all(|at| at == Moment::Entry)
    }
}
