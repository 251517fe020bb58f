//! Finds the characters of C, C++ and Rust strings.

use itt_types::{Kind, Text, Type};

use super::{Checker, Lowered, Operand, Storage};
use crate::bind::{BinaryOp, Ir, Scalar, TextInMemory, TextLength, TextOperand, Width};

impl Checker<'_> {
    /// The text of an operand whose type says that it is text.
    pub(super) fn text(&mut self, operand: &Operand) -> Lowered<Option<TextInMemory>> {
        if let Some(layout) = operand.ty.text() {
            return self.string_object(operand, layout).map(Some);
        }
        let element = match operand.ty.kind() {
            // Left incomplete, since defining a pointee can search a whole module.
            Kind::Pointer(pointer) => pointer.pointee().unwrap_or_else(|_| Type::void()),
            Kind::Array(array) => array.element.clone(),
            _ => return Ok(None),
        };
        match (element.kind(), operand.ty.kind()) {
            (&Kind::Char { size: size @ (1 | 2 | 4), .. }, _) => {
                self.characters(operand, size as u8).map(Some)
            }
            (_, Kind::Pointer(_)) if element.text().is_some() => {
                let object = self.dereference(operand)?;
                self.text(&object)
            }
            _ => Ok(None),
        }
    }

    /// The text at an address, whatever type the address has.
    pub(super) fn characters(&mut self, operand: &Operand, unit_size: u8) -> Lowered<TextInMemory> {
        let length = match (operand.ty.kind(), operand.ty.size()) {
            (Kind::Array(_), Some(size @ 1..)) => {
                TextLength::AtMost(Ir::Constant(size / u64::from(unit_size)))
            }
            _ => TextLength::Terminated,
        };
        Ok(TextInMemory { address: self.as_address(operand)?, unit_size, length })
    }

    /// A pointer, an array, or an integer wide enough to hold an address.
    pub(super) fn as_address(&mut self, operand: &Operand) -> Lowered<Ir> {
        let number = self.number(operand)?;
        match number.scalar {
            Scalar::Pointer | Scalar::U64 | Scalar::S64 => Ok(number.ir),
            _ => Err(self.type_error(operand, "is not a pointer or array")),
        }
    }

    /// How two operands are ordered as text, unless they are to be compared as numbers.
    pub(super) fn text_order(&mut self, left: &Operand, right: &Operand) -> Lowered<Option<Ir>> {
        let (first, second) = (self.text_operand(left)?, self.text_operand(right)?);
        let (first, second) = match (first, second) {
            (Some(first), Some(second)) => (Some(first), Some(second)),
            (Some(first), None) => (Some(first.clone()), self.text_beside(&first, right)?),
            (None, Some(second)) => (self.text_beside(&second, left)?, Some(second)),
            (None, None) => (None, None),
        };
        let Some((first, second)) = first.zip(second) else { return Ok(None) };
        for (text, operand) in [(&first, left), (&second, right)] {
            if matches!(text, TextOperand::Memory(text) if text.unit_size != 1) {
                return Err(self.type_error(operand, "is wide text and cannot be compared"));
            }
        }
        Ok(Some(Ir::CompareText(Box::new(first), Box::new(second))))
    }

    fn text_operand(&mut self, operand: &Operand) -> Lowered<Option<TextOperand>> {
        match &operand.storage {
            Storage::Literal(bytes) => Ok(Some(TextOperand::Literal(bytes.clone()))),
            _ => Ok(self.text(operand)?.map(TextOperand::Memory)),
        }
    }

    /// Beside a literal, any address is text. Beside text, so is a character in single quotes.
    fn text_beside(&mut self, other: &TextOperand, operand: &Operand) -> Lowered<Option<TextOperand>> {
        Ok(match (other, &operand.storage) {
            (_, &Storage::Computed(Ir::Constant(byte))) if self.written(&operand.range).starts_with('\'') => {
                Some(TextOperand::Literal(vec![byte as u8]))
            }
            (TextOperand::Literal(_), _) => Some(TextOperand::Memory(self.characters(operand, 1)?)),
            (TextOperand::Memory(_), _) => None,
        })
    }

    fn string_object(&mut self, object: &Operand, layout: Text) -> Lowered<TextInMemory> {
        let mut address = self.word(object, layout.pointer_offset, Width::WORD)?;
        let mut length = self.word(object, layout.length_offset, Width::WORD)?;
        if let Some(inline) = layout.inline {
            let first_byte = self.word(object, 0, Scalar::U8.width())?;
            let is_long = first_byte.clone().with(BinaryOp::And, 1);
            address = is_long.clone().select(address, self.address(object)?.plus(inline.data_offset));
            length = is_long.select(length, first_byte.with(BinaryOp::ShiftRight { signed: false }, 1));
        }
        Ok(TextInMemory { address, unit_size: layout.unit_size as u8, length: TextLength::Exactly(length) })
    }
}
