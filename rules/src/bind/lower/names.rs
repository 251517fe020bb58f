//! Resolves the names in an expression.

use std::ops::Range;

use itt_types::{Convention, Kind, Location, Prototype, Type, TypeSource, Value};

use super::number::{DOUBLE, INT, LONG, UNSIGNED_LONG};
use super::{Checker, Lowered, Operand, Storage};
use crate::bind::scope::Scope;
use crate::bind::{Ir, Scalar};
use crate::{Diagnostic, Moment, limits};

impl Scope<'_> {
    /// As in C, a parameter hides a type of the same name.
    pub(super) fn is_type(&self, name: &str) -> bool {
        untyped_argument(name).is_none()
            && !BUILT_IN.contains(&name)
            && self.parameter(name).is_none()
            && self.declarations.is_type_name(name)
    }
}

const BUILT_IN: [&str; 4] = ["retval", "fretval", "duration", "tid"];

impl Checker<'_> {
    pub(super) fn name(&mut self, name: &str, range: &Range<usize>) -> Lowered<(Type, Storage)> {
        let convention = self.scope.site.target.convention;
        if name == "retval" {
            return match self.scope.function() {
                Ok(Some(function)) if matches!(function.result.ty.kind(), Kind::Void) => {
                    Err(self.error(range, "the function returns nothing"))
                }
                Ok(Some(function)) => self.placed(function.result.clone(), Moment::Exit, range),
                Ok(None) => self.untyped(untyped_result(convention, LONG.ty()), Moment::Exit, range),
                Err(error) => Err(self.error(range, error.to_string())),
            };
        }
        if let Some(parameter) = self.scope.parameter(name) {
            return self.placed(parameter, Moment::Entry, range);
        }
        if let Some((ty, index)) = untyped_argument(name) {
            let value = untyped_parameter(convention, ty, index).ok_or_else(|| {
                let (integers, floats) = (limits::INTEGER_ARGUMENTS - 1, limits::FLOAT_ARGUMENTS - 1);
                self.error(range, format!("untyped arguments end at `arg{integers}` and `farg{floats}`"))
                    .with_help("give the rule a `signature`")
            })?;
            return self.untyped(value, Moment::Entry, range);
        }
        let (ty, ir) = match name {
            "fretval" => return self.untyped(untyped_result(convention, DOUBLE.ty()), Moment::Exit, range),
            "duration" => (LONG.ty(), Ir::Duration),
            "tid" => (INT.ty(), Ir::Tid),
            "true" | "false" => (Scalar::Bool.ty(), Ir::Constant(u64::from(name == "true"))),
            "NULL" | "nullptr" => (Scalar::Pointer.ty(), Ir::Constant(0)),
            _ => return self.variable(name, range),
        };
        Ok((ty, Storage::Computed(ir)))
    }

    /// A member of `this`, or else a global.
    fn variable(&mut self, name: &str, range: &Range<usize>) -> Lowered<(Type, Storage)> {
        if self.members_of_this().iter().any(|member| member == name) {
            let (ty, storage) = self.name("this", range)?;
            return self.member_named(Operand { ty, storage, range: range.clone() }, name, range);
        }
        let global = self.scope.declarations.global(name.trim_start_matches("::"));
        let global = self.looked_up(range, global)?.ok_or_else(|| self.unknown_name(name, range))?;
        Ok((global.ty, Storage::Memory { address: Ir::Address(global.address), bits: None }))
    }

    fn members_of_this(&self) -> Vec<String> {
        let class = self.scope.parameter("this").and_then(|this| match this.ty.kind() {
            Kind::Pointer(pointer) => self.scope.declarations.complete(&pointer.pointee().ok()?).ok(),
            _ => None,
        });
        match class.as_ref().map(Type::kind) {
            Some(Kind::Record(record)) => record.members().into_iter().map(|member| member.name).collect(),
            _ => Vec::new(),
        }
    }

    fn unknown_name(&self, name: &str, range: &Range<usize>) -> Diagnostic {
        let mistake = self.error(range, format!("there is no parameter or global `{name}`"));
        match self.scope.function() {
            Ok(Some(function)) => {
                let parameters = function.parameters.iter().filter_map(|parameter| parameter.name.clone());
                let known: Vec<String> =
                    parameters.chain(BUILT_IN.map(str::to_owned)).chain(self.members_of_this()).collect();
                mistake.with_choices(name, &known)
            }
            Ok(None) => mistake.with_help(
                "the function has no debug information: give the rule a `signature`, or use `arg0`…",
            ),
            Err(error) => self.error(range, format!("`{name}` cannot be looked up: {error}")),
        }
    }

    fn placed(&mut self, value: Value, moment: Moment, range: &Range<usize>) -> Lowered<(Type, Storage)> {
        let storage = match value.location {
            Location::Pieces(pieces) => Storage::Pieces { pieces, offset: 0, bits: None, moment },
            Location::Indirect(place) => Storage::Memory { address: self.word_at(place, moment), bits: None },
            Location::Gone(why) => {
                return Err(self.error(range, format!("`{}` cannot be read: {why}", self.written(range))));
            }
        };
        Ok((value.ty, storage))
    }

    fn untyped(&mut self, value: Value, moment: Moment, range: &Range<usize>) -> Lowered<(Type, Storage)> {
        let place = match &value.location {
            Location::Pieces(pieces) => pieces.first().map(|piece| piece.place),
            _ => None,
        };
        let place = place.ok_or_else(|| self.error(range, "the calling convention has no place for this"))?;
        Ok((value.ty, Storage::Untyped(self.word_at(place, moment))))
    }
}

/// The type and number of `arg2` or `farg0`.
fn untyped_argument(name: &str) -> Option<(Scalar, usize)> {
    let (scalar, name) = name.strip_prefix('f').map_or((UNSIGNED_LONG, name), |name| (DOUBLE, name));
    Some((scalar, name.strip_prefix("arg")?.parse().ok()?))
}

fn untyped_parameter(convention: Convention, scalar: Scalar, index: usize) -> Option<Value> {
    let limit = if scalar.is_floating() { limits::FLOAT_ARGUMENTS } else { limits::INTEGER_ARGUMENTS };
    let parameters = (index < limit).then(|| vec![scalar.ty(); index + 1])?;
    let mut placement = convention.place(&Prototype { result: Type::void(), parameters, variadic: false });
    Some(Value { ty: scalar.ty(), location: placement.parameters.pop()? })
}

fn untyped_result(convention: Convention, ty: Type) -> Value {
    let prototype = Prototype { result: ty.clone(), parameters: Vec::new(), variadic: false };
    Value { ty, location: convention.place(&prototype).result }
}
