//! Mistakes in pasted C text.

use std::ops::Range;

use super::{MAX_NESTING, MAX_TEXT_BYTES};
use crate::LookupError;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
pub struct ParseError {
    pub problem: Problem,
    /// The bytes at fault, in the text that was being parsed. Empty at its end.
    pub span: Range<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("expected {expected}, found {found}")]
    Expected { expected: String, found: String },
    #[error("this {0} is never closed")]
    Unclosed(&'static str),
    #[error("the layout of `{0}` is not known: define it in `types`, or use a pointer to it")]
    UnknownType(String),
    #[error("`{0}` is not a known constant: define it in `types`")]
    UnknownConstant(String),
    #[error("`{0}` is defined twice")]
    Redefined(String),
    #[error("this condition depends on how the program was built: keep only the branch that applies")]
    UnknownCondition,
    #[error(
        "`{0}` could be a class or a namespace: for a method, write `{0} *this` as the first parameter; \
         otherwise leave out `{0}::`"
    )]
    ClassOrNamespace(String),
    #[error("{0}")]
    Invalid(&'static str),
    #[error("{0} is not supported")]
    Unsupported(&'static str),
    #[error("the text is longer than {MAX_TEXT_BYTES} bytes, or grows past that as its macros expand")]
    TooLong,
    #[error(
        "this nests too deeply: the limit is {MAX_NESTING} levels of brackets, and {} of types",
        crate::MAX_TYPE_DEPTH
    )]
    TooDeep,
    #[error(transparent)]
    Lookup(#[from] LookupError),
}

impl Problem {
    pub(super) fn at(self, span: Range<usize>) -> ParseError {
        ParseError { problem: self, span }
    }
}

pub(super) type Result<T> = std::result::Result<T, ParseError>;
