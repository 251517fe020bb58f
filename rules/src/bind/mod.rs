//! Checks a rule's expressions against the types of one function, and lowers them to [`Ir`].

mod arithmetic;
mod bound;
mod ir;
mod lower;
mod scope;

use itt_types::{Target, TypeSource};

use crate::{
    Capture, CounterUpdate, Diagnostics, Expression, Extent, FunctionName, Moment, Rule, RuleKind, RuleSet,
};
pub use bound::{BoundCapture, BoundRule, Scalar, Shape, Word};
pub use ir::{BinaryOp, Ir, TextInMemory, TextLength, TextOperand, UnaryOp, Width};
use lower::Lowering;
use scope::Scope;
pub(crate) use scope::check_declarations;

/// A function that a rule's selector matched.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub name: FunctionName<'a>,
    /// It matched the rule's `end`, and not its `function`, `boundary` or `begin`.
    pub is_end: bool,
    pub debug_info: &'a dyn TypeSource,
    pub target: Target,
}

/// Debug information is consulted only as far as the rule's expressions need it.
///
/// For a rule with `begin` and `end`, whatever is read at exit belongs to `end` and the rest to `begin`.
/// Each of the two has an id.
pub fn bind(set: &RuleSet, rule: &Rule, site: Site<'_>) -> Result<BoundRule, Diagnostics> {
    let is_paired = matches!(
        rule.kind,
        RuleKind::Task { extent: Extent::Between { .. }, .. }
            | RuleKind::Frame { extent: Extent::Between { .. }, .. }
    );
    let belongs_here = |at: Moment| !is_paired || site.is_end == (at == Moment::Exit);
    let moment_of = |expression: &Expression| rule.at.max(expression.earliest());

    let when = rule.when.as_ref().map(|when| (when, moment_of(when))).filter(|&(_, at)| belongs_here(at));
    let id = match (is_paired, site.is_end) {
        (true, true) => rule.end_id.as_ref().or(rule.id.as_ref()).map(|id| (id, Moment::Exit)),
        (true, false) => rule.id.as_ref().map(|id| (id, id.earliest())),
        (false, _) => rule.id.as_ref().map(|id| (id, moment_of(id))),
    };
    let captures: Vec<&Capture> = rule.captures.iter().filter(|capture| belongs_here(capture.at)).collect();
    let has_numbers = matches!(rule.kind, RuleKind::Counter { .. } | RuleKind::Histogram { .. });
    if when.is_none() && id.is_none() && captures.is_empty() && !has_numbers {
        return Ok(BoundRule::default());
    }

    let scope = Scope::new(set, rule, site)?;
    let mut mistakes = Diagnostics::default();
    let mut lowering = Lowering::new(&scope);
    let mut bound = BoundRule {
        when: when.and_then(|(when, at)| mistakes.keep(lowering.condition(when, at))),
        id: id.and_then(|(id, at)| mistakes.keep(lowering.id(id, at))),
        captures: captures
            .into_iter()
            .filter_map(|capture| mistakes.keep(lowering.capture(capture)))
            .collect(),
        ..BoundRule::default()
    };
    let mut numbers = |key, value, count| mistakes.keep(lowering.numbers(key, value, count, rule.at));
    match &rule.kind {
        RuleKind::Counter { update: CounterUpdate::Set(value), .. } => {
            bound.amount = numbers("value", value, None)
        }
        RuleKind::Counter { update: CounterUpdate::Add(value), .. } => {
            bound.amount = numbers("add", value, None)
        }
        RuleKind::Histogram { x, y, count, .. } => {
            bound.x = x.as_ref().and_then(|x| numbers("x", x, count.as_ref()));
            bound.y = y.as_ref().and_then(|y| numbers("y", y, count.as_ref()));
        }
        _ => {}
    }
    bound.saved = lowering.into_saved();
    mistakes.into_result(bound)
}
