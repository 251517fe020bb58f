//! Reads where DWARF puts a parameter at a function's first instruction.

use std::ops::Range;

use gimli::{AttributeValue, Expression, Operation, constants as dw};
use itt_types::{Gone, Location, Piece, Place};

use super::location_list;
use super::prologue::{Prologue, RSP, argument_register};
use crate::dwarf::{Entry, Reader};
use crate::error::Result;

/// The canonical frame address lies just above the return address.
const CFA_OFFSET: i64 = 8;
const SHADOW_SPACE: Range<i64> = CFA_OFFSET..CFA_OFFSET + 32;
/// No larger value is copied into the frame piece by piece.
const MAX_SPILLED_SIZE: u64 = 64;
const COMPUTED: Location = Location::Gone(Gone::Computed);
const OPTIMISED_AWAY: Location = Location::Gone(Gone::OptimisedAway);

type Operations = Vec<Operation<Reader>>;

pub struct Frame<'a> {
    pub function: &'a Entry,
    pub address: u64,
    pub prologue: Prologue,
    /// gcc's location lists follow each move of the stack pointer. LLVM's assume a finished prologue.
    pub lists_are_exact: bool,
}

impl Frame<'_> {
    pub fn locate(&self, parameter: &Entry, size: u64) -> Result<Location> {
        if let Some(value) = parameter.value(dw::DW_AT_const_value) {
            return Ok(match value {
                AttributeValue::Block(bytes) => constant_bytes(bytes.bytes(), size),
                AttributeValue::Sdata(value) => constant(value.cast_unsigned(), size),
                other => other.udata_value().map_or(COMPUTED, |value| constant(value, size)),
            });
        }
        let Some(described) = location_list::at(parameter, self.address)? else { return Ok(OPTIMISED_AWAY) };
        let is_exact = self.lists_are_exact && !described.is_single;
        let operations = self.decode(described.expression)?;
        if !matches!(operations.last(), Some(Operation::Piece { .. })) {
            return self.simple(&operations, size, is_exact);
        }
        let (mut pieces, mut start) = (Vec::new(), 0u64);
        for part in operations.split_inclusive(|operation| matches!(operation, Operation::Piece { .. })) {
            let [operations @ .., Operation::Piece { size_in_bits, bit_offset: None }] = part else {
                return Ok(COMPUTED);
            };
            let part_size = (size_in_bits / 8).min(size - start);
            if let Location::Pieces(found) = self.simple(operations, part_size, is_exact)? {
                pieces.extend(found.into_iter().map(|piece| Piece { offset: start + piece.offset, ..piece }));
            }
            start += part_size;
        }
        pieces.retain(|piece| piece.size > 0);
        Ok(if pieces.is_empty() { OPTIMISED_AWAY } else { Location::Pieces(pieces) })
    }

    /// Whether the parameter has one slot in the frame throughout, as in unoptimised code.
    pub fn is_in_frame(&self, parameter: &Entry) -> Result<bool> {
        let Some(AttributeValue::Exprloc(expression)) = parameter.value(dw::DW_AT_location) else {
            return Ok(false);
        };
        Ok(matches!(self.decode(expression)?[..], [Operation::FrameOffset { .. }, ..]))
    }

    fn decode(&self, expression: Expression<Reader>) -> Result<Operations> {
        let mut operations = expression.operations(self.function.unit.raw.encoding());
        Ok(std::iter::from_fn(|| operations.next().transpose()).collect::<gimli::Result<_>>()?)
    }

    /// An expression without pieces.
    fn simple(&self, operations: &[Operation<Reader>], size: u64, is_exact: bool) -> Result<Location> {
        use Operation::*;
        Ok(match operations {
            [] | [ImplicitPointer { .. }] | [ParameterRef { .. }, ..] => OPTIMISED_AWAY,
            [Register { register }] => in_register(register.0, size),
            [ImplicitValue { data }] => constant_bytes(data.bytes(), size),
            [value, rest @ .., StackValue] if keeps_value(rest, size) => match value {
                RegisterOffset { register, offset: 0, .. } => in_register(register.0, size),
                EntryValue { expression } => match self.decode(Expression(expression.clone()))?[..] {
                    [Register { register } | RegisterOffset { register, offset: 0, .. }] => {
                        in_register(register.0, size)
                    }
                    _ => COMPUTED,
                },
                UnsignedConstant { value } => constant(*value, size),
                SignedConstant { value } => constant(value.cast_unsigned(), size),
                Address { address } if size == 8 => Location::whole(Place::Address(*address), size),
                AddressIndex { index } if size == 8 => {
                    Location::whole(Place::Address(self.function.unit.reader().address(*index)?), size)
                }
                _ => COMPUTED,
            },
            [RegisterOffset { register, offset: 0, .. }]
                if matches!(argument_register(register.0), Some(Place::General(_))) =>
            {
                Location::Indirect(Place::General(register.0))
            }
            [Address { address }] => Location::Indirect(Place::Address(*address)),
            [slot] => self
                .stack_address(slot, is_exact)?
                .map_or(COMPUTED, |address| self.on_stack(address, size, is_exact)),
            [slot, Deref { size: 8, .. }] => match self.simple(std::slice::from_ref(slot), 8, is_exact)? {
                Location::Pieces(pieces) if pieces.len() == 1 && pieces[0].size == 8 => {
                    Location::Indirect(pieces[0].place)
                }
                _ => COMPUTED,
            },
            _ => COMPUTED,
        })
    }

    /// As an offset from the stack pointer at entry.
    fn stack_address(&self, slot: &Operation<Reader>, is_exact: bool) -> Result<Option<i64>> {
        let (base, offset) = match *slot {
            Operation::RegisterOffset { register, offset, .. } if is_exact => {
                ((register.0 == RSP).then_some(0), offset)
            }
            Operation::RegisterOffset { register, offset, .. } => {
                (self.prologue.frame_address(register.0), offset)
            }
            Operation::FrameOffset { offset } => (self.frame_base()?, offset),
            _ => return Ok(None),
        };
        Ok(base.and_then(|base| base.checked_add(offset)))
    }

    fn frame_base(&self) -> Result<Option<i64>> {
        let Some(AttributeValue::Exprloc(expression)) = self.function.value(dw::DW_AT_frame_base) else {
            return Ok(None);
        };
        Ok(match self.decode(expression)?[..] {
            [Operation::CallFrameCFA] => Some(CFA_OFFSET),
            [Operation::Register { register }] => self.prologue.frame_address(register.0),
            _ => None,
        })
    }

    /// The caller's part of the stack is read directly, and the function's own traced back through its prologue.
    fn on_stack(&self, address: i64, size: u64, is_exact: bool) -> Location {
        // Under `ms_abi` a function spills its registers into room that the caller leaves.
        let is_spill =
            !is_exact && SHADOW_SPACE.contains(&address) && self.prologue.stored_at(address).is_some();
        if address >= CFA_OFFSET && !is_spill {
            return Location::whole(Place::Stack(address.cast_unsigned()), size);
        }
        let mut pieces = Vec::<Piece>::new();
        for offset in 0..size.min(MAX_SPILLED_SIZE) {
            let Some(origin) = self.prologue.stored_at(address + offset as i64) else { continue };
            let continues = |last: &&mut Piece| match last.place {
                _ if last.offset + last.size != offset => false,
                Place::Stack(start) => origin == (Place::Stack(start.wrapping_add(last.size)), 0),
                place => origin == (place, last.size),
            };
            match pieces.last_mut().filter(continues) {
                Some(last) => last.size += 1,
                None if origin.1 == 0 => pieces.push(Piece { offset, size: 1, place: origin.0 }),
                None => {}
            }
        }
        if pieces.is_empty() && size > 0 {
            Location::Gone(Gone::UnknownConvention)
        } else {
            Location::Pieces(pieces)
        }
    }
}

/// Whether these operations leave the low `size` bytes of a value alone, as LLVM's widening of a bool does.
fn keeps_value(operations: &[Operation<Reader>], size: u64) -> bool {
    match operations {
        [] => true,
        [Operation::Convert { .. }, rest @ ..] => {
            size == 1 && operations.len() < 4 && keeps_value(rest, size)
        }
        [Operation::UnsignedConstant { value }, Operation::And, rest @ ..] => {
            let covers =
                u64::from(value.trailing_ones()) >= size.saturating_mul(8) || (size, *value) == (1, 1);
            covers && operations.len() < 8 && keeps_value(rest, size)
        }
        _ => false,
    }
}

/// Any other register holds the value only after the prologue has moved it there.
fn in_register(number: u16, size: u64) -> Location {
    match argument_register(number) {
        Some(place @ Place::General(_)) if size <= 8 => Location::whole(place, size),
        Some(place @ Place::Vector(_)) if size <= 16 => Location::whole(place, size),
        _ => Location::Gone(Gone::UnknownConvention),
    }
}

fn constant(value: u64, size: u64) -> Location {
    if size <= 8 { Location::whole(Place::Constant(value), size) } else { COMPUTED }
}

fn constant_bytes(bytes: &[u8], size: u64) -> Location {
    let words = bytes[..bytes.len().min(size as usize)].chunks(8).zip((0..).step_by(8));
    let piece = |(word, offset): (&[u8], u64)| {
        let value = word.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
        Piece { offset, size: word.len() as u64, place: Place::Constant(value) }
    };
    Location::Pieces(words.map(piece).collect())
}
