//! Finds the definition of a type that a unit only declares.

use gimli::constants as dw;
use itt_types::{Kind, Type};

use super::{Builder, Types};
use crate::dwarf::{Entry, NameKind, last_segment};
use crate::error::{Error, Result};

pub enum Definition {
    None,
    One(Entry),
    /// Units give the name different layouts, as C allows.
    Several,
}

/// Whether `name` starts with a keyword such as `struct`, and the rest of it.
pub fn split_keyword(name: &str) -> (bool, &str) {
    match name.split_once(' ') {
        Some(("struct" | "class" | "union" | "enum", tag)) => (true, tag),
        _ => (false, name),
    }
}

/// Whether the entry comes from C rather than C++ or Rust.
pub fn is_c(entry: &Entry) -> Result<bool> {
    let versions = [dw::DW_LANG_C, dw::DW_LANG_C89, dw::DW_LANG_C99, dw::DW_LANG_C11, dw::DW_LANG_C17];
    Ok(entry.language()?.is_some_and(|language| versions.contains(&language)))
}

/// A tag as its language spells it: only C needs the keyword.
pub(super) fn spell(entry: &Entry, name: &str) -> Result<String> {
    Ok(match entry.tag() {
        _ if !is_c(entry)? => name.to_owned(),
        dw::DW_TAG_union_type => format!("union {name}"),
        dw::DW_TAG_enumeration_type => format!("enum {name}"),
        _ => format!("struct {name}"),
    })
}

/// What tells two definitions apart: the size, and each member's name and offset.
type Shape = (Option<u64>, Vec<(Option<String>, Option<u64>)>);

impl Types {
    /// One of `candidates`, if they all describe the same type.
    pub fn choose(&self, candidates: Vec<Entry>) -> Result<Definition> {
        let mut chosen: Option<(Entry, Option<Shape>)> = None;
        for candidate in candidates {
            match (&chosen, self.shape(&candidate)?) {
                (None | Some((_, None)), shape) => chosen = Some((candidate, shape)),
                (Some((_, Some(known))), Some(shape)) if *known != shape => return Ok(Definition::Several),
                _ => {}
            }
        }
        Ok(chosen.map_or(Definition::None, |(entry, _)| Definition::One(entry)))
    }

    /// `None` for a typedef of an incomplete type.
    fn shape(&self, ty: &Entry) -> Result<Option<Shape>> {
        let Some(ty) = self.store.underlying(ty.clone())?.filter(|ty| !ty.has(dw::DW_AT_declaration)) else {
            return Ok(None);
        };
        let mut members = Vec::new();
        for child in ty.children()? {
            let offset = child.number(dw::DW_AT_data_member_location).filter(|&offset| offset > 0);
            // Compilers name the virtual table's pointer differently, and DWARF versions place bit-fields so.
            let is_comparable = ![dw::DW_AT_artificial, dw::DW_AT_declaration, dw::DW_AT_bit_size]
                .iter()
                .any(|&a| child.has(a));
            if matches!(child.tag(), dw::DW_TAG_member | dw::DW_TAG_enumerator) && is_comparable {
                members.push((child.name()?, offset));
            }
        }
        Ok(Some((ty.number(dw::DW_AT_byte_size).filter(|_| ty.tag() != dw::DW_TAG_pointer_type), members)))
    }
}

impl Builder<'_> {
    /// `ty`, or its definition from another unit if it is incomplete and there is just one.
    pub(super) fn complete(&mut self, ty: Type) -> Result<Type> {
        let Kind::Incomplete(spelling) = ty.kind() else { return Ok(ty) };
        let (store, name) = (&self.types.store, split_keyword(spelling).1);
        let found = match store.definitions(NameKind::Type, last_segment(name), None) {
            Err(Error::MissingPart(_)) => Vec::new(),
            other => other?,
        };
        let mut candidates = Vec::new();
        for entry in found {
            if entry.tag() != dw::DW_TAG_typedef && store.qualified_name(&entry)?.as_deref() == Some(name) {
                candidates.push(entry);
            }
        }
        match self.types.choose(candidates)? {
            Definition::One(entry) => Ok(self.build(&entry)?.alias(ty.name().unwrap_or(spelling))),
            Definition::None | Definition::Several => Ok(ty),
        }
    }
}
