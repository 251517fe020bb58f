//! The keys that choose functions.

use super::refuse;
use crate::load::raw::{Common, Ends, Field, OneOrMany};
use crate::select::FunctionPattern;
use crate::source::Span;
use crate::{Diagnostics, Extent, Offset, Selector};

type Patterns = Field<OneOrMany<FunctionPattern>>;

/// The functions of a rule that has only `function` and `offset` to choose with.
pub fn function(common: &Common, rule: &Span, mistakes: &mut Diagnostics) -> Selector {
    if !common.function.is_present() && !common.offset.is_present() {
        mistakes.error(rule, "this rule needs a `function`");
    }
    call(common, mistakes)
}

/// `boundary` is given for the kinds of rule that have that key.
pub fn extent(
    common: &Common,
    ends: &Ends,
    boundary: Option<&Patterns>,
    rule: &Span,
    mistakes: &mut Diagnostics,
) -> Extent {
    let choices = if boundary.is_some() {
        "`function`, `boundary`, or `begin` and `end`"
    } else {
        "`function`, or `begin` and `end`"
    };
    let by_call = common.function.key.as_ref().or(common.offset.key.as_ref());
    let by_boundary = boundary.and_then(|boundary| boundary.key.as_ref());
    let by_ends = ends.begin.key.as_ref().or(ends.end.key.as_ref());
    match [by_call, by_boundary, by_ends].into_iter().flatten().collect::<Vec<_>>()[..] {
        [] => mistakes.error(rule, format!("this rule needs {choices}")),
        [_] => {}
        [_, second, ..] => mistakes.error(second, format!("a rule has only one of {choices}")),
    }
    check_ends(common, ends, mistakes);

    let call = call(common, mistakes);
    match boundary {
        Some(boundary) if boundary.is_present() => Extent::Boundary(selector(boundary, common, mistakes)),
        _ if by_ends.is_some() => Extent::Between {
            begin: selector(&ends.begin, common, mistakes),
            end: selector(&ends.end, common, mistakes),
        },
        _ => Extent::Call(call),
    }
}

/// The enclosing function may lie in any module.
pub fn within(common: &Common, mistakes: &mut Diagnostics) -> Option<Selector> {
    let functions = patterns(&common.within, mistakes);
    common.within.is_present().then(|| Selector { functions, ..Selector::default() })
}

fn check_ends(common: &Common, ends: &Ends, mistakes: &mut Diagnostics) {
    if !ends.begin.is_present() {
        refuse(&ends.end, "`end` needs a `begin`", mistakes);
    }
    if !ends.end.is_present() {
        refuse(&ends.begin, "`begin` needs an `end`", mistakes);
        refuse(&ends.end_id, "`end_id` needs an `end`", mistakes);
    } else if !common.id.is_present() {
        refuse(&ends.end_id, "`end_id` needs an `id` to be paired with", mistakes);
    }
}

fn call(common: &Common, mistakes: &mut Diagnostics) -> Selector {
    if !common.offset.is_present() {
        refuse(&common.build_id, "`build_id` goes with an `offset`", mistakes);
    } else if common.function.is_present() {
        refuse(&common.offset, "a rule has either `function` or `offset`; `name` names its events", mistakes);
    } else if !common.module.is_present() || !common.build_id.is_present() {
        refuse(
            &common.offset,
            "`offset` needs `module` and `build_id`, as it is right in one build only",
            mistakes,
        );
    }
    let offset = (common.offset.value.zip(common.build_id.value.as_ref()))
        .map(|(address, build_id)| Box::new(Offset { address, build_id: build_id.0.clone() }));
    Selector { offset, ..selector(&common.function, common, mistakes) }
}

fn selector(functions: &Patterns, common: &Common, mistakes: &mut Diagnostics) -> Selector {
    Selector {
        functions: patterns(functions, mistakes),
        exclude: common.exclude.items().to_vec(),
        modules: common.module.items().to_vec(),
        offset: None,
    }
}

fn patterns(field: &Patterns, mistakes: &mut Diagnostics) -> Vec<FunctionPattern> {
    if field.value.is_some() && field.items().is_empty() {
        refuse(field, "this list names no function", mistakes);
    }
    field.items().to_vec()
}
