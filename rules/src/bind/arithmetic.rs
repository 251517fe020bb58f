//! What the operations of the IR compute.

use super::{BinaryOp, UnaryOp};

impl UnaryOp {
    pub fn apply(self, value: u64) -> u64 {
        match self {
            UnaryOp::Extend(width) => width.extend(value),
            UnaryOp::SignedToDouble => (value as i64 as f64).to_bits(),
            UnaryOp::UnsignedToDouble => (value as f64).to_bits(),
            UnaryOp::DoubleToSigned => f64::from_bits(value) as i64 as u64,
            UnaryOp::DoubleToUnsigned => f64::from_bits(value) as u64,
            UnaryOp::FloatToDouble => f64::from(f32::from_bits(value as u32)).to_bits(),
            UnaryOp::DoubleToFloat => (f64::from_bits(value) as f32).to_bits().into(),
        }
    }
}

impl BinaryOp {
    /// Gives nothing for a division by zero.
    pub fn apply(self, a: u64, b: u64) -> Option<u64> {
        let wide = |value: u64, signed| if signed { i128::from(value as i64) } else { i128::from(value) };
        let (x, y) = (f64::from_bits(a), f64::from_bits(b));
        Some(match self {
            BinaryOp::Add => a.wrapping_add(b),
            BinaryOp::Subtract => a.wrapping_sub(b),
            BinaryOp::Multiply => a.wrapping_mul(b),
            BinaryOp::Divide { signed } => wide(a, signed).checked_div(wide(b, signed))? as u64,
            BinaryOp::Remainder { signed } => wide(a, signed).checked_rem(wide(b, signed))? as u64,
            BinaryOp::ShiftLeft => a << (b % 64),
            BinaryOp::ShiftRight { signed } => (wide(a, signed) >> (b % 64)) as u64,
            BinaryOp::And => a & b,
            BinaryOp::Or => a | b,
            BinaryOp::Xor => a ^ b,
            BinaryOp::Equal => (a == b).into(),
            BinaryOp::NotEqual => (a != b).into(),
            BinaryOp::Less { signed } => (wide(a, signed) < wide(b, signed)).into(),
            BinaryOp::LessOrEqual { signed } => (wide(a, signed) <= wide(b, signed)).into(),
            BinaryOp::DoubleAdd => (x + y).to_bits(),
            BinaryOp::DoubleSubtract => (x - y).to_bits(),
            BinaryOp::DoubleMultiply => (x * y).to_bits(),
            BinaryOp::DoubleDivide => (x / y).to_bits(),
            BinaryOp::DoubleEqual => (x == y).into(),
            BinaryOp::DoubleLess => (x < y).into(),
            BinaryOp::DoubleLessOrEqual => (x <= y).into(),
        })
    }
}
