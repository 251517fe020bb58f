//! A value that a rule records.

use std::collections::BTreeMap;

use super::{CaptureType, Moment};
use crate::Expression;

#[derive(Clone, Debug)]
pub struct Capture {
    pub key: String,
    pub value: CaptureValue,
    pub capture_type: Option<CaptureType>,
    /// The elements of an array, or the length of a string.
    pub count: Option<Expression>,
    /// The most elements to keep.
    pub max: u32,
    pub names: Option<Names>,
    pub at: Moment,
}

#[derive(Clone, Debug)]
pub enum CaptureValue {
    One(Expression),
    /// An array with one expression for each element. It is never empty.
    List(Vec<Expression>),
}

impl CaptureValue {
    pub(crate) fn expressions(&self) -> &[Expression] {
        match self {
            CaptureValue::One(expression) => std::slice::from_ref(expression),
            CaptureValue::List(expressions) => expressions,
        }
    }
}

/// Words to show in place of numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Names {
    /// Keyed by the value extended to 64 bits, with its sign if it has one.
    pub by_value: BTreeMap<u64, String>,
    /// For every other value. Without it, the number is shown.
    pub otherwise: Option<String>,
}
