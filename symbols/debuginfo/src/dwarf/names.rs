//! Finds types and variables by name, in one unit or in all.

use std::hash::BuildHasher;
use std::sync::Arc;

use gimli::{UnitOffset, constants as dw};
use rustc_hash::FxBuildHasher;

use super::outline::is_scope;
use super::{Entry, EntryId, Store, Unit};
use crate::error::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum NameKind {
    Type,
    Variable,
}

/// One unit's definitions, each with a hash of its kind and unqualified name.
type Names = Vec<(u64, UnitOffset)>;

#[derive(Default)]
pub struct NameIndex {
    units: Vec<(Arc<Unit>, Names)>,
    /// Why a unit is left out.
    failure: Option<Error>,
}

fn key(kind: NameKind, name: &[u8]) -> u64 {
    FxBuildHasher.hash_one((kind, name))
}

/// `c<d::e>` of `a::b::c<d::e>`.
pub fn last_segment(name: &str) -> &str {
    let mut depth = 0isize;
    let separator = name.bytes().enumerate().rfind(|&(_, byte)| {
        depth += isize::from(byte == b'>') - isize::from(byte == b'<');
        depth == 0 && byte == b':'
    });
    separator.map_or(name, |(index, _)| &name[index + 1..])
}

impl Store {
    /// The definitions whose unqualified name is `name`, in `units` or else in the whole module.
    pub fn definitions(&self, kind: NameKind, name: &str, units: Option<&[Arc<Unit>]>) -> Result<Vec<Entry>> {
        let index = match units {
            Some(units) => &self.index(units.iter().cloned().map(Ok)),
            None => self.names.get_or_init(|| self.index(self.all_units().into_iter())),
        };
        let wanted = key(kind, name.as_bytes());
        let mut found = Vec::new();
        for (unit, names) in &index.units {
            for &(_, offset) in names.iter().filter(|entry| entry.0 == wanted) {
                found.push(self.entry(EntryId { unit: unit.id, offset })?);
            }
        }
        // A missing .dwo file or a damaged unit matters only if the name may be in it.
        index.failure.clone().filter(|_| found.is_empty()).map_or(Ok(found), Err)
    }

    fn index(&self, units: impl Iterator<Item = Result<Arc<Unit>>>) -> NameIndex {
        let mut index = NameIndex::default();
        for unit in units {
            match unit.and_then(|unit| self.names_in(&unit).map(|names| (unit, names))) {
                Ok(names) => index.units.push(names),
                Err(error) => index.failure = Some(error),
            }
        }
        index
    }

    fn names_in(&self, unit: &Arc<Unit>) -> Result<Names> {
        let mut names = Vec::new();
        // Entries deeper than this are local to a function.
        let mut visible_depth = 1;
        let mut entries = unit.raw.entries_raw(None)?;
        while !entries.is_empty() {
            let (offset, depth) = (entries.next_offset(), entries.next_depth());
            let Some(abbreviation) = entries.read_abbreviation()? else { continue };
            let (tag, mut attributes) = (abbreviation.tag(), abbreviation.attributes());
            if depth <= visible_depth {
                visible_depth = (depth + isize::from(is_scope(tag))).max(1);
                let position = |name| abbreviation.attributes().iter().position(|spec| spec.name() == name);
                match (kind_of(tag), position(dw::DW_AT_name)) {
                    (None, _) => {}
                    _ if position(dw::DW_AT_declaration).is_some() => {}
                    (Some(kind), Some(at)) => {
                        entries.skip_attributes(&attributes[..at])?;
                        let name =
                            unit.reader().attr_string(entries.read_attribute(attributes[at])?.value())?;
                        names.push((key(kind, name.bytes()), offset));
                        attributes = &attributes[at + 1..];
                    }
                    (Some(kind), None)
                        if position(dw::DW_AT_specification).or(position(dw::DW_AT_location)).is_some() =>
                    {
                        let name = self.inherited_name(&Entry::read(unit, offset)?)?;
                        names.extend(name.map(|name| (key(kind, name.as_bytes()), offset)));
                    }
                    _ => {}
                }
            }
            entries.skip_attributes(attributes)?;
        }
        Ok(names)
    }
}

fn kind_of(tag: dw::DwTag) -> Option<NameKind> {
    match tag {
        dw::DW_TAG_variable => Some(NameKind::Variable),
        dw::DW_TAG_structure_type
        | dw::DW_TAG_class_type
        | dw::DW_TAG_union_type
        | dw::DW_TAG_enumeration_type
        | dw::DW_TAG_typedef
        | dw::DW_TAG_base_type => Some(NameKind::Type),
        _ => None,
    }
}
