//! Structs, classes, unions and Rust's enums with data.

use gimli::{AttributeValue, Operation, constants as dw};
use itt_types::{BitField, Field, FieldRole, Kind, Passing, Record, Text, Type};

use super::{Builder, passing};
use crate::dwarf::Entry;
use crate::error::{Error, Result};

impl Builder<'_> {
    pub(super) fn record(&mut self, entry: &Entry, name: &str) -> Result<Kind> {
        let size = entry.number(dw::DW_AT_byte_size).unwrap_or(0);
        let children = entry.children()?;
        let mut fields = Vec::new();
        let mut stated_alignment = entry.number(dw::DW_AT_alignment);
        for member in data_members(&children)? {
            stated_alignment = stated_alignment.max(member.number(dw::DW_AT_alignment));
            fields.extend(self.field(&member)?);
        }
        let passing = match passing::stated(entry) {
            Some(passing) => passing,
            None => Passing::of_record(passing::implied(&self.types.store, entry, &children)?, &fields),
        };
        let stated_alignment = stated_alignment.filter(|bytes| bytes.is_power_of_two()).unwrap_or(1);
        let alignment = natural_alignment(size, &fields).max(stated_alignment);
        // clang may define a string class and only declare the member that holds its pointer.
        let text = Text::recognise(name, &fields).or_else(|| Type::standard_string(name)?.text());
        Ok(Kind::Record(Record { size, alignment, passing, text, fields }))
    }

    /// `None` if its offset is known only at run time.
    fn field(&mut self, member: &Entry) -> Result<Option<Field>> {
        let Some(offset) = byte_offset(member)? else { return Ok(None) };
        let ty = self.complete_inner(member)?;
        let role = match member.name()? {
            _ if member.tag() == dw::DW_TAG_inheritance => FieldRole::Base,
            Some(name) => FieldRole::Named(name),
            None => FieldRole::Anonymous,
        };
        let Some(width) = member.number(dw::DW_AT_bit_size) else {
            return Ok(Some(Field { role, ty, offset, bits: None }));
        };
        let start = first_bit(member, offset, width, &ty).filter(|_| (1..=128).contains(&width));
        let start = start.ok_or(Error::Structure("a bit-field lies outside its struct"))?;
        let bits = Some(BitField { shift: (start % 8) as u8, width: width as u8 });
        Ok(Some(Field { role, ty, offset: start / 8, bits }))
    }
}

/// The bases and non-static members. A Rust enum's variants count as members, like those of a union.
fn data_members(children: &[Entry]) -> Result<Vec<Entry>> {
    let mut all = children.to_vec();
    for container in [dw::DW_TAG_variant_part, dw::DW_TAG_variant] {
        let inner = all.iter().filter(|entry| entry.tag() == container).map(Entry::children);
        all.extend(inner.collect::<Result<Vec<_>>>()?.concat());
    }
    all.retain(|entry| {
        matches!(entry.tag(), dw::DW_TAG_member | dw::DW_TAG_inheritance) && !entry.has(dw::DW_AT_declaration)
    });
    Ok(all)
}

fn byte_offset(member: &Entry) -> Result<Option<u64>> {
    match member.value(dw::DW_AT_data_member_location) {
        None => Ok(Some(0)),
        Some(AttributeValue::Exprloc(expression)) => {
            let mut operations = expression.operations(member.unit.raw.encoding());
            match (operations.next()?, operations.next()?) {
                (Some(Operation::PlusConstant { value }), None) => Ok(Some(value)),
                _ => Ok(None),
            }
        }
        Some(value) => Ok(value.udata_value()),
    }
}

fn first_bit(member: &Entry, offset: u64, width: u64, ty: &Type) -> Option<u64> {
    let from_top = match member.value(dw::DW_AT_bit_offset) {
        None => return member.number(dw::DW_AT_data_bit_offset).or(offset.checked_mul(8)),
        Some(AttributeValue::Sdata(bits)) => bits,
        Some(other) => other.udata_value()?.cast_signed(),
    };
    // The older form counts down from the top bit of the storage unit.
    let unit_end = offset.checked_add(member.number(dw::DW_AT_byte_size).or(ty.size())?)?.checked_mul(8)?;
    unit_end.checked_sub_signed(from_top)?.checked_sub(width)
}

/// DWARF does not mark packed structs, so this is the largest alignment that the offsets and size allow.
fn natural_alignment(size: u64, fields: &[Field]) -> u64 {
    let largest_dividing = |number: u64| 1u64.checked_shl(number.trailing_zeros()).unwrap_or(u64::MAX);
    let widest = fields.iter().map(|field| field.ty.alignment()).max().unwrap_or(1);
    let misaligned = fields.iter().filter(|f| f.bits.is_none() && !f.offset.is_multiple_of(f.ty.alignment()));
    misaligned.map(|field| field.offset).chain([size]).map(largest_dividing).fold(widest, u64::min)
}

/// A record of `count` 64-bit integers without names.
pub fn words(count: u64) -> Kind {
    let ty = Type::array_of(Type::new(Kind::Integer { size: 8, signed: false }), Some(count));
    let fields = vec![Field { role: FieldRole::Anonymous, ty, offset: 0, bits: None }];
    Kind::Record(Record { size: 8 * count, alignment: 8, fields, passing: Passing::ByValue, text: None })
}
