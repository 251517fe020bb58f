//! A rule as it applies to one function.

use super::ir::{Ir, TextInMemory};
use crate::{Moment, Names};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct BoundRule {
    /// Evaluated at entry and kept until exit, for [`Ir::Saved`]. Each is a register, the stack pointer,
    /// or a load of an argument from the stack.
    pub saved: Vec<Ir>,
    /// The call counts if this is readable and not zero.
    pub when: Option<Word>,
    pub id: Option<Word>,
    pub captures: Vec<BoundCapture>,
    /// A counter's `value` or `add`. It is a [`Shape::Scalar`].
    pub amount: Option<BoundCapture>,
    /// A histogram's `x`: a [`Shape::Scalar`], or a [`Shape::Array`] when the rule has a `count`.
    pub x: Option<BoundCapture>,
    /// A histogram's `y`, shaped like `x`.
    pub y: Option<BoundCapture>,
}

/// A 64-bit value, and when to take it.
#[derive(Clone, Debug, PartialEq)]
pub struct Word {
    pub at: Moment,
    pub value: Ir,
}

#[derive(Clone, Debug, PartialEq)]
pub struct BoundCapture {
    pub key: String,
    pub at: Moment,
    pub shape: Shape,
    /// From the rule, or else from an enum. It applies to each element of a list or array.
    pub names: Option<Names>,
    /// What is recorded, for people: `s32[2]`, `string`, `u32 (enum Mode)`.
    pub description: String,
}

/// Counts are unsigned. Past `max` elements, units or bytes, a value is cut and marked.
#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    /// An integer is already extended to 64 bits, and a bool is 0 or 1.
    Scalar {
        scalar: Scalar,
        value: Ir,
    },
    List {
        scalar: Scalar,
        values: Vec<Ir>,
    },
    Array {
        scalar: Scalar,
        address: Ir,
        count: Ir,
        max: u32,
    },
    Text {
        text: TextInMemory,
        max: u32,
    },
    Bytes {
        address: Ir,
        count: Ir,
        max: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    U64,
    S64,
    U32,
    S32,
    U16,
    S16,
    U8,
    S8,
    Float,
    Double,
    Bool,
    Pointer,
}

impl Scalar {
    /// Its size in memory, in bytes.
    pub fn size(self) -> u8 {
        match self {
            Scalar::U8 | Scalar::S8 | Scalar::Bool => 1,
            Scalar::U16 | Scalar::S16 => 2,
            Scalar::U32 | Scalar::S32 | Scalar::Float => 4,
            Scalar::U64 | Scalar::S64 | Scalar::Double | Scalar::Pointer => 8,
        }
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Scalar::S8 | Scalar::S16 | Scalar::S32 | Scalar::S64)
    }

    pub fn is_floating(self) -> bool {
        matches!(self, Scalar::Float | Scalar::Double)
    }
}

impl std::fmt::Display for Scalar {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Scalar::Float => f.write_str("float"),
            Scalar::Double => f.write_str("double"),
            Scalar::Bool => f.write_str("bool"),
            Scalar::Pointer => f.write_str("pointer"),
            _ => write!(f, "{}{}", if self.is_signed() { 's' } else { 'u' }, 8 * self.size()),
        }
    }
}
