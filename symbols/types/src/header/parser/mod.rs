//! A recursive-descent parser. This file holds its state; the others hold one part of the grammar each.

mod attributes;
mod constant;
mod cursor;
mod declaration;
mod declarator;
mod enumeration;
mod record;
mod signature;
mod specifiers;

use std::borrow::Cow;
use std::ops::Range;

pub use specifiers::is_type_keyword;

use super::builtin;
use super::error::{Problem, Result};
use super::lexer::Token;
use super::scope::Scope;
use crate::{Kind, Target, Type, TypeSource};

pub struct Parser<'a> {
    tokens: Vec<Token>,
    position: usize,
    text_length: usize,
    depth: usize,
    /// The open namespaces and classes, outermost first, each by its qualified name.
    enclosing: Vec<String>,
    scope: Cow<'a, Scope>,
    target: Target,
    fallback: &'a dyn TypeSource,
}

impl<'a> Parser<'a> {
    pub fn new(
        tokens: Vec<Token>,
        text_length: usize,
        scope: Cow<'a, Scope>,
        target: Target,
        fallback: &'a dyn TypeSource,
    ) -> Self {
        Self { tokens, position: 0, text_length, depth: 0, enclosing: Vec::new(), scope, target, fallback }
    }

    /// The full name of `name` when it is declared here.
    fn qualify(&self, name: &str) -> String {
        self.enclosing.last().map_or_else(|| name.to_owned(), |outer| format!("{outer}::{name}"))
    }

    /// The full names that `name` could mean here, innermost first.
    fn candidates(&self, name: &str) -> impl Iterator<Item = String> {
        self.enclosing.iter().rev().map(move |outer| format!("{outer}::{name}")).chain([name.to_owned()])
    }

    /// A declared or built-in type. The fallback is not asked, since that can mean searching a whole module.
    fn known_type(&self, name: &str) -> Option<Type> {
        let declared = self.candidates(name).find_map(|full| self.scope.find_type(&full).cloned());
        declared.or_else(|| builtin::from_name(name, self.target.cxx_library))
    }

    /// The definition of `ty` if there is one; else `ty` itself.
    fn definition(&self, ty: &Type, span: &Range<usize>) -> Result<Type> {
        self.fallback.complete(&self.scope.resolve(ty)).map_err(|error| Problem::from(error).at(span.clone()))
    }

    /// `ty` for use as a value, which needs its size.
    fn sized(&self, ty: &Type, span: &Range<usize>) -> Result<Type> {
        let defined = self.definition(ty, span)?;
        let problem = match defined.kind() {
            Kind::Incomplete(name) => Problem::UnknownType(name.clone()),
            Kind::Void | Kind::Function(_) => Problem::Invalid("a value cannot have this type"),
            _ if defined.size().is_none() => Problem::Invalid("this type is larger than the address space"),
            _ => return Ok(ty.name().map_or_else(|| defined.clone(), |name| defined.alias(name))),
        };
        Err(problem.at(span.clone()))
    }

    fn shallow(&self, ty: Type) -> Result<Type> {
        if ty.is_too_deep() { Err(Problem::TooDeep.at(self.previous_span())) } else { Ok(ty) }
    }
}
