//! What one pass over a unit learns: where its functions start, and which scope holds each entry.

use gimli::{AttributeValue, DebuggingInformationEntry, UnitOffset, constants as dw};
use rustc_hash::FxHashMap;

use super::{Reader, Unit};
use crate::error::{Error, Result};

#[derive(Default)]
pub struct Outline {
    /// By the address of the first instruction.
    pub functions: FxHashMap<u64, UnitOffset>,
    /// `-g1` and `-gline-tables-only` list functions, but none of their types.
    pub has_types: bool,
    /// From each offset on, the innermost open scope.
    scope_changes: Vec<(UnitOffset, Option<UnitOffset>)>,
}

impl Outline {
    /// The namespace or record in which the entry at `offset` is declared.
    pub fn scope_of(&self, offset: UnitOffset) -> Option<UnitOffset> {
        self.scope_changes[..self.scope_changes.partition_point(|change| change.0 <= offset)].last()?.1
    }
}

pub fn is_scope(tag: dw::DwTag) -> bool {
    matches!(
        tag,
        dw::DW_TAG_namespace | dw::DW_TAG_structure_type | dw::DW_TAG_class_type | dw::DW_TAG_union_type
    )
}

impl Unit {
    pub fn outline(&self) -> Result<&Outline> {
        self.outline.get_or_init(|| self.read_outline()).as_ref().map_err(Error::clone)
    }

    fn read_outline(&self) -> Result<Outline> {
        let mut outline = Outline::default();
        let mut open = Vec::<(isize, UnitOffset)>::new();
        let mut entries = self.raw.entries_raw(None)?;
        while !entries.is_empty() {
            let (offset, depth) = (entries.next_offset(), entries.next_depth());
            let Some(abbreviation) = entries.read_abbreviation()? else {
                if open.pop_if(|scope| scope.0 == depth - 1).is_some() {
                    outline.scope_changes.push((offset, open.last().map(|scope| scope.1)));
                }
                continue;
            };
            let (tag, attributes) = (abbreviation.tag(), abbreviation.attributes());
            entries.skip_attributes(attributes)?;
            outline.has_types |= matches!(tag, dw::DW_TAG_base_type | dw::DW_TAG_formal_parameter);
            if is_scope(tag) && abbreviation.has_children() {
                open.push((depth, offset));
                outline.scope_changes.push((entries.next_offset(), Some(offset)));
            } else if tag == dw::DW_TAG_subprogram
                && attributes.iter().any(|spec| matches!(spec.name(), dw::DW_AT_low_pc | dw::DW_AT_ranges))
                && let Some(address) = self.first_instruction(&self.raw.entry(offset)?)?
            {
                outline.functions.entry(address).or_insert(offset);
            }
        }
        Ok(outline)
    }

    /// A function in several parts lists the one with its entry first.
    fn first_instruction(&self, function: &DebuggingInformationEntry<Reader>) -> Result<Option<u64>> {
        match function.attr_value(dw::DW_AT_low_pc) {
            Some(address @ (AttributeValue::Addr(_) | AttributeValue::DebugAddrIndex(_))) => {
                Ok(self.reader().attr_address(address)?)
            }
            _ => Ok(self.reader().die_ranges(function)?.next()?.map(|range| range.begin)),
        }
    }
}
