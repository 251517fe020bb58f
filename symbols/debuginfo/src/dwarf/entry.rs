//! One debugging information entry, and the entries that it inherits from.

use std::sync::Arc;

use gimli::{AttributeValue, DebuggingInformationEntry, DwAt, DwLang, DwTag, UnitOffset, constants as dw};

use super::table::UnitId;
use super::{Reader, Store, Unit, Value};
use crate::error::{Error, Result};

/// Real chains of origins and of scopes are far shorter. A damaged one can loop.
const MAX_CHAIN: usize = 64;
const LOOP: Error = Error::Structure("entries refer to each other in a loop");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct EntryId {
    pub(super) unit: UnitId,
    pub(super) offset: UnitOffset,
}

#[derive(Clone)]
pub struct Entry {
    pub unit: Arc<Unit>,
    raw: DebuggingInformationEntry<Reader>,
}

impl Entry {
    pub(super) fn read(unit: &Arc<Unit>, offset: UnitOffset) -> Result<Self> {
        Ok(Self { raw: unit.raw.entry(offset)?, unit: unit.clone() })
    }

    pub fn id(&self) -> EntryId {
        EntryId { unit: self.unit.id, offset: self.raw.offset }
    }

    pub fn tag(&self) -> DwTag {
        self.raw.tag
    }

    pub fn value(&self, name: DwAt) -> Option<Value> {
        self.raw.attr_value(name)
    }

    pub fn has(&self, name: DwAt) -> bool {
        self.raw.attr(name).is_some_and(|attribute| attribute.raw_value() != AttributeValue::Flag(false))
    }

    pub fn number(&self, name: DwAt) -> Option<u64> {
        self.raw.attr_value_raw(name)?.udata_value()
    }

    pub fn text(&self, name: DwAt) -> Result<Option<String>> {
        let text = self.value(name).map(|value| self.unit.reader().attr_string(value)).transpose()?;
        Ok(text.map(|text| String::from_utf8_lossy(text.bytes()).into_owned()))
    }

    pub fn name(&self) -> Result<Option<String>> {
        self.text(dw::DW_AT_name)
    }

    pub fn children(&self) -> Result<Vec<Self>> {
        let mut tree = self.unit.raw.entries_tree(Some(self.raw.offset))?;
        let mut nodes = tree.root()?.children();
        let mut children = Vec::new();
        while let Some(node) = nodes.next()? {
            children.push(Self { unit: self.unit.clone(), raw: node.entry().clone() });
        }
        Ok(children)
    }

    /// The entry that describes the whole unit.
    pub fn root(&self) -> Result<Self> {
        Self::read(&self.unit, self.unit.raw.header.root_offset())
    }

    pub fn language(&self) -> Result<Option<DwLang>> {
        Ok(self.root()?.number(dw::DW_AT_language).map(|code| DwLang(code as u16)))
    }
}

impl Store {
    /// Where the attribute `name` of `entry` leads.
    pub fn reference(&self, entry: &Entry, name: DwAt) -> Result<Option<EntryId>> {
        entry.value(name).map(|value| self.target(&entry.unit, value)).transpose()
    }

    pub fn follow(&self, entry: &Entry, name: DwAt) -> Result<Option<Entry>> {
        match self.reference(entry, name)? {
            Some(id) if id.unit == entry.unit.id => Entry::read(&entry.unit, id.offset).map(Some),
            other => other.map(|id| self.entry(id)).transpose(),
        }
    }

    /// `entry`, then its abstract origins and its declaration, which hold what it leaves out.
    pub fn lineage(&self, entry: &Entry) -> Result<Vec<Entry>> {
        let mut lineage = vec![entry.clone()];
        while lineage.len() < MAX_CHAIN {
            let last = &lineage[lineage.len() - 1];
            let links = [dw::DW_AT_abstract_origin, dw::DW_AT_specification, dw::DW_AT_signature];
            let Some(link) = links.into_iter().find(|&link| last.has(link)) else { return Ok(lineage) };
            lineage.extend(self.follow(last, link)?);
        }
        Err(LOOP)
    }

    /// The nearest entry of the lineage that has the attribute `name`.
    pub fn holder(&self, entry: &Entry, name: DwAt) -> Result<Option<Entry>> {
        Ok(self.lineage(entry)?.into_iter().find(|entry| entry.has(name)))
    }

    pub fn inherited_name(&self, entry: &Entry) -> Result<Option<String>> {
        self.holder(entry, dw::DW_AT_name)?.map_or(Ok(None), |holder| holder.name())
    }

    /// The type of a variable, parameter or result. `None` is `void`.
    pub fn type_of(&self, entry: &Entry) -> Result<Option<Entry>> {
        self.holder(entry, dw::DW_AT_type)?.map_or(Ok(None), |holder| self.follow(&holder, dw::DW_AT_type))
    }

    /// The type behind any typedefs, qualifiers and type unit stubs.
    pub fn underlying(&self, mut ty: Entry) -> Result<Option<Entry>> {
        for _ in 0..MAX_CHAIN {
            let link = match ty.tag() {
                dw::DW_TAG_typedef | dw::DW_TAG_const_type | dw::DW_TAG_volatile_type => dw::DW_AT_type,
                _ if ty.has(dw::DW_AT_signature) => dw::DW_AT_signature,
                _ => return Ok(Some(ty)),
            };
            let Some(next) = self.follow(&ty, link)? else { return Ok(None) };
            ty = next;
        }
        Err(LOOP)
    }

    /// The names of the scopes around `entry`, outermost first. Anonymous ones are left out.
    pub fn scopes(&self, entry: &Entry) -> Result<Vec<String>> {
        let mut names = Vec::new();
        let mut inner = entry.clone();
        for _ in 0..MAX_CHAIN {
            let declaration = self.lineage(&inner)?.pop().unwrap_or(inner);
            let Some(offset) = declaration.unit.outline()?.scope_of(declaration.raw.offset) else {
                names.reverse();
                return Ok(names);
            };
            inner = Entry::read(&declaration.unit, offset)?;
            names.extend(self.inherited_name(&inner)?);
        }
        Err(LOOP)
    }

    pub fn qualified_name(&self, entry: &Entry) -> Result<Option<String>> {
        let Some(name) = self.inherited_name(entry)? else { return Ok(None) };
        let mut parts = self.scopes(entry)?;
        parts.push(name);
        Ok(Some(parts.join("::")))
    }
}
