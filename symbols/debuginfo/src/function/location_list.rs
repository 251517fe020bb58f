//! Picks the expression that describes a parameter at a function's first instruction.

use gimli::{Expression, RawLocListEntry, constants as dw};

use crate::dwarf::{Entry, Reader};
use crate::error::Result;

pub struct Described {
    pub expression: Expression<Reader>,
    /// It is given for the whole function, which in truth means from the end of the prologue.
    pub is_single: bool,
}

/// gcc gives a parameter that changes before any instruction an empty range first, and that one holds
/// the incoming value. gimli skips empty ranges, so the raw list is read here.
pub fn at(parameter: &Entry, address: u64) -> Result<Option<Described>> {
    let Some(value) = parameter.value(dw::DW_AT_location) else { return Ok(None) };
    if let Some(expression) = value.exprloc_value() {
        return Ok(Some(Described { expression, is_single: true }));
    }
    let unit = parameter.unit.reader();
    let Some(offset) = unit.attr_locations_offset(value)? else { return Ok(None) };
    let mut base = unit.low_pc;
    let mut list = unit.raw_locations(offset)?;
    while let Some(entry) = list.next()? {
        let (begin, end, expression) = match entry {
            RawLocListEntry::BaseAddress { addr } => {
                base = addr;
                continue;
            }
            RawLocListEntry::BaseAddressx { addr } => {
                base = unit.address(addr)?;
                continue;
            }
            RawLocListEntry::AddressOrOffsetPair { begin, end, data }
            | RawLocListEntry::OffsetPair { begin, end, data } => {
                (base.wrapping_add(begin), base.wrapping_add(end), data)
            }
            RawLocListEntry::StartxEndx { begin, end, data } => {
                (unit.address(begin)?, unit.address(end)?, data)
            }
            RawLocListEntry::StartxLength { begin, length, data } => {
                let begin = unit.address(begin)?;
                (begin, begin.wrapping_add(length), data)
            }
            RawLocListEntry::StartEnd { begin, end, data } => (begin, end, data),
            RawLocListEntry::StartLength { begin, length, data } => (begin, begin.wrapping_add(length), data),
            RawLocListEntry::DefaultLocation { .. } => continue,
        };
        if begin == address || (begin..end).contains(&address) {
            return Ok(Some(Described { expression, is_single: false }));
        }
    }
    Ok(None)
}
