//! Values that have been read, and C's conversions between them.

use itt_types::{FloatFormat, Kind, Type};

use super::Storage;
use crate::bind::{BinaryOp, Ir, Scalar, UnaryOp, Width};
use crate::syntax::expression::ast::Literal;

pub const INT: Scalar = Scalar::S32;
pub const LONG: Scalar = Scalar::S64;
pub const UNSIGNED_LONG: Scalar = Scalar::U64;
pub const DOUBLE: Scalar = Scalar::Double;

/// An integer is held extended to 64 bits, and a float as a double.
#[derive(Clone)]
pub struct Number {
    pub scalar: Scalar,
    pub ir: Ir,
}

impl Number {
    pub fn boolean(ir: Ir) -> Number {
        Number { scalar: Scalar::Bool, ir }
    }

    /// Cuts a result that was computed in 64 bits down to its type.
    pub fn narrowed(scalar: Scalar, ir: Ir) -> Number {
        let ir = match scalar {
            Scalar::Float => ir.unary(UnaryOp::DoubleToFloat).unary(UnaryOp::FloatToDouble),
            _ => ir.extend(scalar.width()),
        };
        Number { scalar, ir }
    }

    /// 1 if it is not zero, or else 0.
    pub fn truth(self) -> Ir {
        match self.scalar {
            Scalar::Bool => self.ir,
            Scalar::Float | Scalar::Double => self.ir.with(BinaryOp::DoubleEqual, 0).with(BinaryOp::Equal, 0),
            _ => self.ir.with(BinaryOp::NotEqual, 0),
        }
    }

    pub fn convert(self, to: Scalar) -> Number {
        let from = self.scalar;
        let is_unsigned_word = |scalar: Scalar| scalar.width() == Width::WORD;
        let ir = match (from.is_floating(), to.is_floating()) {
            _ if from == to => return self,
            _ if to == Scalar::Bool => return Number::boolean(self.truth()),
            (false, true) if is_unsigned_word(from) => self.ir.unary(UnaryOp::UnsignedToDouble),
            (false, true) => self.ir.unary(UnaryOp::SignedToDouble),
            (true, false) if is_unsigned_word(to) => self.ir.unary(UnaryOp::DoubleToUnsigned),
            (true, false) => self.ir.unary(UnaryOp::DoubleToSigned),
            (false, false) if from.size() < to.size() && (to.is_signed() || !from.is_signed()) => {
                return Number { scalar: to, ir: self.ir };
            }
            _ => self.ir,
        };
        Number::narrowed(to, ir)
    }

    /// The word that a probe records.
    pub fn recorded(self) -> Ir {
        if self.scalar == Scalar::Float { self.ir.unary(UnaryOp::DoubleToFloat) } else { self.ir }
    }

    pub fn typed(self) -> (Type, Storage) {
        (self.scalar.ty(), Storage::Computed(self.ir))
    }
}

impl Scalar {
    pub(super) fn of(ty: &Type) -> Option<Scalar> {
        match ty.kind() {
            Kind::Bool => Some(Scalar::Bool),
            Kind::Integer { size, signed } | Kind::Char { size, signed } => Scalar::integer(*size, *signed),
            Kind::Enum(enumeration) => Scalar::integer(enumeration.size, enumeration.signed),
            Kind::Float(FloatFormat::Single) => Some(Scalar::Float),
            Kind::Float(FloatFormat::Double) => Some(Scalar::Double),
            Kind::Pointer(_) => Some(Scalar::Pointer),
            _ => None,
        }
    }

    fn integer(size: u64, signed: bool) -> Option<Scalar> {
        use Scalar::{S8, S16, S32, S64, U8, U16, U32, U64};
        let is_wanted = |scalar: &Scalar| u64::from(scalar.size()) == size && scalar.is_signed() == signed;
        [U8, S8, U16, S16, U32, S32, U64, S64].into_iter().find(is_wanted)
    }

    pub(super) fn width(self) -> Width {
        Width { size: self.size(), signed: self.is_signed() }
    }

    pub(super) fn ty(self) -> Type {
        let kind = match self {
            Scalar::Pointer => return Type::pointer_to(Type::void()),
            Scalar::Bool => Kind::Bool,
            Scalar::Float => Kind::Float(FloatFormat::Single),
            Scalar::Double => Kind::Float(FloatFormat::Double),
            _ => Kind::Integer { size: self.size().into(), signed: self.is_signed() },
        };
        Type::named(&self.to_string(), kind)
    }

    /// C's integer promotion.
    pub(super) fn promoted(self) -> Scalar {
        match self {
            Scalar::Pointer => UNSIGNED_LONG,
            _ if self.size() < INT.size() => INT,
            _ => self,
        }
    }

    /// C's usual arithmetic conversions.
    pub(super) fn common(self, other: Scalar) -> Scalar {
        let rank = |scalar: &Scalar| (scalar.is_floating(), scalar.size(), !scalar.is_signed());
        std::cmp::max_by_key(self.promoted(), other.promoted(), rank)
    }
}

pub fn literal(literal: &Literal) -> (Type, Storage) {
    let (scalar, bits) = match *literal {
        Literal::Integer { value, size, signed } => {
            (Scalar::integer(size.into(), signed).unwrap_or(LONG), value)
        }
        Literal::Float(value) => (Scalar::Float, f64::from(value).to_bits()),
        Literal::Double(value) => (Scalar::Double, value.to_bits()),
        Literal::String(ref bytes) => {
            let character = Type::named("char", Kind::Char { size: 1, signed: true });
            return (
                Type::array_of(character, Some(bytes.len() as u64 + 1)),
                Storage::Literal(bytes.clone()),
            );
        }
    };
    Number { scalar, ir: Ir::Constant(bits) }.typed()
}
