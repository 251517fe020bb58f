//! What a probe computes: trees of operations on 64-bit words.
//!
//! A double is its bit pattern, and a float is its bit pattern in the low half of a word. Operations have
//! no side effects, so operands may be evaluated in any order. A faulting load or an integer division by
//! zero makes the whole value unreadable, unless it lies in a branch of [`Ir::Select`] that is not taken.

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Ir {
    Constant(u64),
    /// A general register by DWARF number, as it is at the moment of evaluation.
    General(u16),
    /// Half of a vector register's low 128 bits, by DWARF number, as it is at the moment of evaluation.
    Vector {
        register: u16,
        high: bool,
    },
    /// The address of the return address. Only at entry.
    StackPointer,
    /// This address plus the load bias of the function's module.
    Address(u64),
    /// The value that an entry of [`BoundRule::saved`](crate::BoundRule::saved) had. Only at exit.
    Saved(usize),
    /// Nanoseconds since the call began, or for an `end` function since its `begin`. Only at exit.
    Duration,
    Tid,
    /// Reads memory at any alignment, and extends the value to 64 bits.
    Load(Width, Box<Ir>),
    Unary(UnaryOp, Box<Ir>),
    Binary(BinaryOp, Box<Ir>, Box<Ir>),
    /// Evaluates `then` if the condition is not zero, or else `otherwise`, but never both.
    Select {
        condition: Box<Ir>,
        then: Box<Ir>,
        otherwise: Box<Ir>,
    },
    /// -1, 0 or 1, as `strcmp` orders them. Both have one-byte units.
    CompareText(Box<TextOperand>, Box<TextOperand>),
}

/// An integer type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Width {
    /// In bytes: 1, 2, 4 or 8.
    pub size: u8,
    pub signed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    /// Keeps the low 1, 2 or 4 bytes, and extends them to 64 bits.
    Extend(Width),
    SignedToDouble,
    UnsignedToDouble,
    /// Rounds towards zero. Any result will do for a value out of range.
    DoubleToSigned,
    DoubleToUnsigned,
    /// Ignores the high half of its operand.
    FloatToDouble,
    DoubleToFloat,
}

/// Integer arithmetic wraps, `i64::MIN / -1` included. Shift counts are taken modulo 64. A comparison
/// gives 0 or 1, and 0 if either double is not a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    Divide { signed: bool },
    Remainder { signed: bool },
    ShiftLeft,
    ShiftRight { signed: bool },
    And,
    Or,
    Xor,
    Equal,
    NotEqual,
    Less { signed: bool },
    LessOrEqual { signed: bool },
    DoubleAdd,
    DoubleSubtract,
    DoubleMultiply,
    DoubleDivide,
    DoubleEqual,
    DoubleLess,
    DoubleLessOrEqual,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TextOperand {
    Literal(Vec<u8>),
    Memory(TextInMemory),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TextInMemory {
    pub address: Ir,
    /// Bytes per unit: 1 for UTF-8, 2 for UTF-16, 4 for UTF-32.
    pub unit_size: u8,
    pub length: TextLength,
}

/// Counts are unsigned, and in units.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TextLength {
    /// Up to the first zero unit.
    Terminated,
    /// Up to the first zero unit, but no more than this.
    AtMost(Ir),
    /// The address is not read when this is zero.
    Exactly(Ir),
}

impl Width {
    pub(crate) const WORD: Width = Width { size: 8, signed: false };

    pub(crate) fn of(size: u64, signed: bool) -> Option<Width> {
        matches!(size, 1 | 2 | 4 | 8).then_some(Width { size: size as u8, signed })
    }

    pub(crate) fn extend(self, value: u64) -> u64 {
        let unused = 64 - 8 * u32::from(self.size);
        if self.signed { ((value << unused) as i64 >> unused) as u64 } else { value << unused >> unused }
    }

    /// Whether every value of `other` is also one of this type.
    fn holds(self, other: Width) -> bool {
        self == other || self.size > other.size && (self.signed || !other.signed)
    }
}

/// These builders fold what they can, so that a plain field is one load from a register plus a constant.
impl Ir {
    pub(crate) fn load(self, width: Width) -> Ir {
        Ir::Load(width, Box::new(self))
    }

    pub(crate) fn extend(self, width: Width) -> Ir {
        match self {
            _ if width.size == 8 => self,
            Ir::Constant(value) => Ir::Constant(width.extend(value)),
            Ir::Load(inner, _) | Ir::Unary(UnaryOp::Extend(inner), _) if width.holds(inner) => self,
            _ => Ir::Unary(UnaryOp::Extend(width), Box::new(self)),
        }
    }

    pub(crate) fn unary(self, op: UnaryOp) -> Ir {
        match (op, self) {
            (UnaryOp::DoubleToFloat, Ir::Unary(UnaryOp::FloatToDouble, float)) => {
                float.extend(Width { size: 4, signed: false })
            }
            (UnaryOp::SignedToDouble, Ir::Constant(value)) => Ir::Constant((value as i64 as f64).to_bits()),
            (op, operand) => Ir::Unary(op, Box::new(operand)),
        }
    }

    pub(crate) fn binary(self, op: BinaryOp, right: Ir) -> Ir {
        use BinaryOp::{Add, Multiply, Or, ShiftLeft, ShiftRight, Subtract};
        match (op, self, right) {
            (Add, Ir::Constant(a), Ir::Constant(b)) => Ir::Constant(a.wrapping_add(b)),
            (Subtract, Ir::Constant(a), Ir::Constant(b)) => Ir::Constant(a.wrapping_sub(b)),
            (Multiply, Ir::Constant(a), Ir::Constant(b)) => Ir::Constant(a.wrapping_mul(b)),
            (Add | Subtract | ShiftLeft | ShiftRight { .. }, value, Ir::Constant(0))
            | (Multiply, value, Ir::Constant(1))
            | (Or, Ir::Constant(0), value) => value,
            (Add, Ir::Binary(Add, base, first), second @ Ir::Constant(_))
                if matches!(*first, Ir::Constant(_)) =>
            {
                base.binary(Add, first.binary(Add, second))
            }
            (op, left, right) => Ir::Binary(op, Box::new(left), Box::new(right)),
        }
    }

    pub(crate) fn with(self, op: BinaryOp, constant: u64) -> Ir {
        self.binary(op, Ir::Constant(constant))
    }

    pub(crate) fn plus(self, offset: u64) -> Ir {
        self.with(BinaryOp::Add, offset)
    }

    pub(crate) fn select(self, then: Ir, otherwise: Ir) -> Ir {
        Ir::Select { condition: Box::new(self), then: Box::new(then), otherwise: Box::new(otherwise) }
    }

    /// This node and everything under it, parents first.
    pub fn nodes(&self) -> impl Iterator<Item = &Ir> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            match node {
                Ir::Load(_, operand) | Ir::Unary(_, operand) => pending.push(operand),
                Ir::Binary(_, left, right) => pending.extend([&**right, left]),
                Ir::Select { condition, then, otherwise } => pending.extend([&**otherwise, then, condition]),
                Ir::CompareText(left, right) => {
                    for operand in [right, left] {
                        if let TextOperand::Memory(text) = &**operand {
                            if let TextLength::AtMost(length) | TextLength::Exactly(length) = &text.length {
                                pending.push(length);
                            }
                            pending.push(&text.address);
                        }
                    }
                }
                _ => {}
            }
            Some(node)
        })
    }
}
