//! Reads operands from memory, registers and the stack.

use itt_types::{BitField, Kind, Piece, Place, Type};

use super::number::{INT, Number};
use super::{Checker, Lowered, Operand, Storage};
use crate::Moment;
use crate::bind::{BinaryOp, Ir, Scalar, UnaryOp, Width};

impl Checker<'_> {
    /// The operand's value. An array gives its address, as in C.
    pub(super) fn number(&mut self, operand: &Operand) -> Lowered<Number> {
        if let Kind::Array(_) = operand.ty.kind() {
            return Ok(Number { scalar: Scalar::Pointer, ir: self.address(operand)? });
        }
        let not_a_number = match operand.ty.kind() {
            Kind::Float(_) | Kind::Integer { .. } | Kind::Complex(_) => "only `type = \"bytes\"` can record",
            _ => "is not a number",
        };
        let scalar = Scalar::of(&operand.ty).ok_or_else(|| self.type_error(operand, not_a_number))?;
        let bits = match &operand.storage {
            Storage::Computed(ir) | Storage::Untyped(ir) => return Ok(Number { scalar, ir: ir.clone() }),
            Storage::Memory { bits, .. } | Storage::Pieces { bits, .. } => *bits,
            Storage::Literal(_) => None,
        };
        let ir = match bits {
            Some(bits) => self.bit_field(operand, bits, scalar.is_signed())?,
            None => self.word(operand, 0, scalar.width())?,
        };
        let ir = match scalar {
            Scalar::Float => ir.unary(UnaryOp::FloatToDouble),
            Scalar::Bool => ir.with(BinaryOp::NotEqual, 0),
            _ => ir,
        };
        Ok(Number { scalar, ir })
    }

    /// The operand's value for arithmetic, where C promotes a narrow bit-field to `int`.
    pub(super) fn term(&mut self, operand: &Operand) -> Lowered<Number> {
        let number = self.number(operand)?;
        Ok(match operand.storage {
            Storage::Memory { bits: Some(bits), .. } | Storage::Pieces { bits: Some(bits), .. }
                if bits.width < 32 =>
            {
                Number { scalar: INT, ..number }
            }
            _ => number,
        })
    }

    /// A whole number or an address.
    pub(super) fn integer(&mut self, operand: &Operand) -> Lowered<Number> {
        let number = self.term(operand)?;
        if number.scalar.is_floating() {
            return Err(self.type_error(operand, "is not a whole number"));
        }
        Ok(number)
    }

    /// The operand as another type. An untyped vector register may hold a float just as well as a double.
    pub(super) fn converted(&mut self, operand: &Operand, to: Scalar) -> Lowered<Number> {
        let number = self.number(operand)?;
        Ok(match (&operand.storage, number.scalar, to) {
            (Storage::Untyped(_), Scalar::Double, Scalar::Float) => {
                Number { scalar: to, ir: number.ir.unary(UnaryOp::FloatToDouble) }
            }
            // Only the low byte of a register that passes a bool is defined.
            (Storage::Untyped(_), Scalar::U64 | Scalar::S64, Scalar::Bool) => {
                number.convert(Scalar::U8).convert(to)
            }
            _ => number.convert(to),
        })
    }

    pub(super) fn address(&mut self, operand: &Operand) -> Lowered<Ir> {
        let reason = match &operand.storage {
            Storage::Memory { address, bits: None } => return Ok(address.clone()),
            Storage::Pieces { pieces, offset, bits: None, .. } => {
                match stack_offset(pieces, *offset, &operand.ty) {
                    Some(offset) if self.at == Moment::Entry => return Ok(Ir::StackPointer.plus(offset)),
                    Some(_) => "it was passed by value, and the function may have overwritten it by its exit",
                    None => "it is passed in registers",
                }
            }
            Storage::Memory { .. } | Storage::Pieces { .. } => "it is a bit-field",
            Storage::Literal(_) => "a string literal can only be compared with text",
            Storage::Computed(_) | Storage::Untyped(_) => "it is only a value",
        };
        Err(self
            .error(&operand.range, format!("`{}` has no address: {reason}", self.written(&operand.range))))
    }

    /// The integer that lies `start` bytes into an operand.
    pub(super) fn word(&mut self, operand: &Operand, start: u64, width: Width) -> Lowered<Ir> {
        if let Storage::Memory { address, .. } = &operand.storage {
            return Ok(address.clone().plus(start).load(width));
        }
        Ok(self.bytes(operand, start, width.size.into())?.extend(width))
    }

    /// The eight bytes in a place, as they were at `moment`.
    pub(super) fn word_at(&mut self, place: Place, moment: Moment) -> Ir {
        let (ir, _) = chunk(place, 0, 8).unwrap_or((Ir::Constant(0), 0));
        self.as_at(ir, moment)
    }

    fn as_at(&mut self, ir: Ir, moment: Moment) -> Ir {
        if moment == self.at || matches!(ir, Ir::Constant(_) | Ir::Address(_)) {
            return ir;
        }
        Ir::Saved(self.saved.iter().position(|saved| *saved == ir).unwrap_or_else(|| {
            self.saved.push(ir);
            self.saved.len() - 1
        }))
    }

    fn bit_field(&mut self, operand: &Operand, bits: BitField, signed: bool) -> Lowered<Ir> {
        let (shift, width) = (u64::from(bits.shift), u64::from(bits.width));
        if !(1..=64).contains(&width) || shift > 7 {
            return Err(self.error(&operand.range, "this bit-field has an impossible size"));
        }
        let length = (shift + width).div_ceil(8);
        let low = self.bytes(operand, 0, length.min(8))?;
        let top_aligned = if length <= 8 {
            low.with(BinaryOp::ShiftLeft, 64 - shift - width)
        } else {
            let high = self.bytes(operand, 8, 1)?.with(BinaryOp::ShiftLeft, 64 - shift);
            let value = low.with(BinaryOp::ShiftRight { signed: false }, shift).binary(BinaryOp::Or, high);
            value.with(BinaryOp::ShiftLeft, 64 - width)
        };
        Ok(top_aligned.with(BinaryOp::ShiftRight { signed }, 64 - width))
    }

    /// Gathers up to eight bytes into the low end of a word, whose other bytes hold garbage. No byte
    /// beyond them is loaded, since the next one may lie on an unmapped page.
    fn bytes(&mut self, operand: &Operand, start: u64, length: u64) -> Lowered<Ir> {
        let mut gathered = Ir::Constant(0);
        let mut done = 0;
        while done < length {
            let (mut part, size) =
                self.part(operand, start.wrapping_add(done), length - done).ok_or_else(|| {
                    let written = self.written(&operand.range);
                    let why = "the compiler optimised it away, or keeps it where a probe cannot read";
                    self.error(&operand.range, format!("`{written}` cannot be read: {why}"))
                })?;
            if done + size < length {
                part = part.with(BinaryOp::And, (1 << (8 * size)) - 1);
            }
            gathered = gathered.binary(BinaryOp::Or, part.with(BinaryOp::ShiftLeft, 8 * done));
            done += size;
        }
        Ok(gathered)
    }

    /// As many of the wanted bytes as one read gives, and how many that is.
    fn part(&mut self, operand: &Operand, start: u64, wanted: u64) -> Option<(Ir, u64)> {
        match &operand.storage {
            Storage::Memory { address, .. } => load_part(address.clone().plus(start), wanted),
            Storage::Pieces { pieces, offset, moment, .. } => {
                let (piece, inside) = piece_at(pieces, offset.checked_add(start)?)?;
                let (word, size) = chunk(piece.place, inside, wanted.min(piece.size - inside))?;
                let skipped = if matches!(piece.place, Place::Stack(_)) { 0 } else { inside % 8 };
                Some((
                    self.as_at(word, *moment).with(BinaryOp::ShiftRight { signed: false }, 8 * skipped),
                    size,
                ))
            }
            _ => None,
        }
    }
}

/// The word of a place that holds byte `inside`, and how many of the wanted bytes it holds.
fn chunk(place: Place, inside: u64, wanted: u64) -> Option<(Ir, u64)> {
    let word = match (place, inside / 8) {
        (Place::Stack(offset), _) => {
            return load_part(Ir::StackPointer.plus(offset.wrapping_add(inside)), wanted);
        }
        (Place::General(register), 0) => Ir::General(register),
        (Place::Vector(register), half @ (0 | 1)) => Ir::Vector { register, high: half == 1 },
        (Place::Constant(value), 0) => Ir::Constant(value),
        (Place::Address(address), 0) => Ir::Address(address),
        _ => return None,
    };
    Some((word, wanted.min(8 - inside % 8)))
}

fn load_part(address: Ir, wanted: u64) -> Option<(Ir, u64)> {
    let size = 1 << wanted.checked_ilog2()?;
    Some((address.load(Width::of(size, false)?), size))
}

/// The piece that holds a byte, and the byte's offset in it.
fn piece_at(pieces: &[Piece], offset: u64) -> Option<(&Piece, u64)> {
    pieces
        .iter()
        .find_map(|piece| Some((piece, offset.checked_sub(piece.offset).filter(|&at| at < piece.size)?)))
}

/// Where a value lies on the stack, if all of it does.
fn stack_offset(pieces: &[Piece], offset: u64, ty: &Type) -> Option<u64> {
    match piece_at(pieces, offset)? {
        (&Piece { place: Place::Stack(start), size, .. }, inside) if ty.size()? <= size - inside => {
            start.checked_add(inside)
        }
        _ => None,
    }
}
