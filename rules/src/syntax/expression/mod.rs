//! C expressions that only read.

pub mod ast;
mod lexer;
mod parser;

use std::fmt;
use std::ops::Range;

use crate::{Diagnostic, Moment, Text, limits};
use ast::Node;

/// An expression whose syntax is sound. It displays as it was written.
#[derive(Clone, Debug)]
pub struct Expression {
    pub(crate) text: Text,
    /// The first name that has a value only at exit.
    pub(crate) exit_name: Option<Range<usize>>,
}

/// A mistake at a range of an expression's text.
#[derive(Debug)]
struct SyntaxError {
    range: Range<usize>,
    message: String,
}

impl SyntaxError {
    fn new(range: Range<usize>, message: impl Into<String>) -> SyntaxError {
        SyntaxError { range, message: message.into() }
    }
}

impl Expression {
    pub(crate) fn parse(text: Text) -> Result<Expression, Diagnostic> {
        if text.as_str().len() > limits::EXPRESSION_BYTES {
            let message = format!("an expression is at most {} bytes long", limits::EXPRESSION_BYTES);
            return Err(Diagnostic::new(&text.span, message));
        }
        let mut expression = Expression { text, exit_name: None };
        let tree = expression.tree(&|_| false)?;
        expression.exit_name = tree.find_name(&["retval", "fretval", "duration"]);
        Ok(expression)
    }

    /// Whether `(a) * b` is a product or a cast depends on what `a` names, so each function that the
    /// expression is bound to gets a tree of its own.
    pub(crate) fn tree(&self, is_type: &dyn Fn(&str) -> bool) -> Result<Node, Diagnostic> {
        parser::parse(self.text.as_str(), is_type)
            .map_err(|error| Diagnostic::new(&self.text.locate(error.range), error.message))
    }

    /// The first moment at which all its names have values.
    pub(crate) fn earliest(&self) -> Moment {
        if self.exit_name.is_some() { Moment::Exit } else { Moment::Entry }
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::source::printable(&self.text.as_str().replace(['\r', '\n'], " ")))
    }
}
