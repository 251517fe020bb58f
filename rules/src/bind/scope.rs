//! What is known about one function: debug information first, and then the rule's own declarations.

use std::cell::OnceCell;

use itt_types::{
    Declarations, Function, Gone, Location, LookupError, NoDebugInfo, Parameter, ParseError, Problem, Target,
    TypeSource, Value,
};

use super::Site;
use crate::{Diagnostic, Diagnostics, Rule, RuleSet, Text};

/// The suffixes of copies whose parameters the compiler may have moved or dropped.
const CLONE_SUFFIXES: [&str; 5] = [".constprop", ".isra", ".part", ".specialized", ".argelim"];

pub struct Scope<'a> {
    pub site: Site<'a>,
    pub declarations: Declarations<'a>,
    from_debug_info: OnceCell<Result<Option<Function>, LookupError>>,
    from_signature: Option<Function>,
}

impl<'a> Scope<'a> {
    pub fn new(set: &RuleSet, rule: &Rule, site: Site<'a>) -> Result<Scope<'a>, Diagnostics> {
        let mut mistakes = Diagnostics::default();
        let mut report = |text: &Text, error| mistakes.push(located(text, &error));
        let mut declarations = no_declarations(site.target, site.debug_info);
        for text in &set.types {
            declarations.add(text.as_str()).unwrap_or_else(|error| report(text, error));
        }
        let mut signatures: Vec<Function> = (rule.signatures.iter())
            .filter_map(|text| {
                declarations.signature(text.as_str()).map_err(|error| report(text, error)).ok()
            })
            .collect();
        if signatures.len() > 1 {
            signatures.retain(|signature| site.name.qualified.rsplit("::").next() == Some(&signature.name));
        }
        let mut from_signature = signatures.pop().filter(|_| signatures.is_empty());
        if let Some(function) = &mut from_signature
            && CLONE_SUFFIXES.iter().any(|suffix| site.name.symbol.contains(suffix))
        {
            let parameters = function.parameters.iter_mut().map(|parameter| &mut parameter.location);
            parameters.chain([&mut function.result.location]).for_each(|location| {
                *location = Location::Gone(Gone::UnknownConvention);
            });
        }
        mistakes.into_result(Scope { site, declarations, from_debug_info: OnceCell::new(), from_signature })
    }

    pub fn function(&self) -> Result<Option<&Function>, &LookupError> {
        match (self.from_debug_info.get_or_init(|| self.declarations.function()), &self.from_signature) {
            (Ok(Some(function)), _) | (_, Some(function)) => Ok(Some(function)),
            (Ok(None), None) => Ok(None),
            (Err(error), None) => Err(error),
        }
    }

    /// A signature's names keep working where debug information is installed and spells them otherwise.
    pub fn parameter(&self, name: &str) -> Option<Value> {
        let is_named = |parameter: &Parameter| parameter.name.as_deref() == Some(name);
        let actual = &self.function().ok()??.parameters;
        if let Some(Parameter { ty, location, .. }) = actual.iter().find(|parameter| is_named(parameter)) {
            return Some(Value { ty: ty.clone(), location: location.clone() });
        }
        let declared = &self.from_signature.as_ref()?.parameters;
        let (declared, actual) = (declared.iter().zip(actual))
            .filter(|_| declared.len() == actual.len())
            .find(|(declared, _)| is_named(declared))?;
        let ty = if declared.ty.size() == actual.ty.size() { &declared.ty } else { &actual.ty };
        Some(Value { ty: ty.clone(), location: actual.location.clone() })
    }
}

/// Reports the mistakes in `types` and `signature` that no debug information could mend.
pub fn check_declarations(set: &RuleSet, mistakes: &mut Diagnostics) {
    let mut declarations = no_declarations(Target::default(), &NoDebugInfo);
    let mut all_read = true;
    let mut check = |text: &Text, result: Result<(), ParseError>| {
        let Err(error) = result else { return };
        let is_certain = match error.problem {
            Problem::UnknownType(_) | Problem::ClassOrNamespace(_) => false,
            // The text that defines it may be one that was given up on.
            Problem::UnknownConstant(_) => all_read,
            _ => true,
        };
        all_read = false;
        if is_certain {
            mistakes.push(located(text, &error));
        }
    };
    for text in &set.types {
        check(text, declarations.add(text.as_str()));
    }
    for text in set.rules.iter().flat_map(|rule| &rule.signatures) {
        check(text, declarations.signature(text.as_str()).map(drop));
    }
}

fn no_declarations(target: Target, fallback: &dyn TypeSource) -> Declarations<'_> {
    Declarations::parse("", target, fallback).expect("empty text has no mistakes")
}

fn located(text: &Text, error: &ParseError) -> Diagnostic {
    Diagnostic::new(&text.locate(error.span.clone()), error.to_string())
}
