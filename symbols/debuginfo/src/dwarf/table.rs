//! The units of one set of DWARF sections.

use std::sync::{Arc, OnceLock};

use gimli::{DebugInfoOffset, DebugTypeSignature, Dwarf, SectionId, UnitHeader, UnitOffset, UnitType};
use rustc_hash::FxHashMap;

use super::Reader;
use super::outline::Outline;
use crate::elf::{Bytes, Elf};
use crate::error::{Error, Result};

/// Types and locations need none of these, so they are not decompressed.
const UNUSED_SECTIONS: [SectionId; 3] =
    [SectionId::DebugMacinfo, SectionId::DebugMacro, SectionId::DebugNames];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum TableId {
    Main,
    /// The file that dwz shares between modules.
    Supplementary,
    /// What this skeleton unit of the main table stands for.
    Split(usize),
    /// The type unit in this row of the .dwp file's index.
    PackagedType(u32),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct UnitId {
    pub table: TableId,
    pub index: usize,
}

pub struct Unit {
    pub id: UnitId,
    pub dwarf: Arc<Dwarf<Reader>>,
    pub raw: gimli::Unit<Reader>,
    pub(super) outline: OnceLock<Result<Outline>>,
}

impl Unit {
    pub fn reader(&self) -> gimli::UnitRef<'_, Reader> {
        self.raw.unit_ref(&self.dwarf)
    }
}

pub struct Table {
    pub id: TableId,
    pub dwarf: Arc<Dwarf<Reader>>,
    /// Those of `.debug_info` by rising offset, then those of `.debug_types`.
    pub headers: Vec<UnitHeader<Reader>>,
    units: Vec<OnceLock<Result<Arc<Unit>>>>,
    signatures: FxHashMap<DebugTypeSignature, (usize, UnitOffset)>,
    /// A split unit takes its base addresses from its skeleton.
    skeleton: Option<Arc<Unit>>,
}

/// Reads one section of `file`, under its `.dwo` name if `is_split`.
pub fn load_section(file: &Elf<Bytes>, id: SectionId, is_split: bool) -> Result<Reader> {
    let name = if is_split { id.dwo_name() } else { Some(id.name()) };
    match name.filter(|_| !UNUSED_SECTIONS.contains(&id)) {
        Some(name) => file.dwarf_section(name),
        None => Ok(empty_section()),
    }
}

pub fn empty_section() -> Reader {
    Reader::new(Vec::new().into(), gimli::LittleEndian)
}

impl Table {
    pub fn new(id: TableId, dwarf: Arc<Dwarf<Reader>>, skeleton: Option<Arc<Unit>>) -> Result<Arc<Self>> {
        let headers = dwarf.units().chain(dwarf.type_units()).collect::<gimli::Result<Vec<_>>>()?;
        let signatures = headers.iter().enumerate().filter_map(|(index, header)| match header.type_() {
            UnitType::Type { type_signature, type_offset }
            | UnitType::SplitType { type_signature, type_offset } => {
                Some((type_signature, (index, type_offset)))
            }
            _ => None,
        });
        let units = headers.iter().map(|_| OnceLock::new()).collect();
        Ok(Arc::new(Self { id, dwarf, units, signatures: signatures.collect(), headers, skeleton }))
    }

    pub fn unit(&self, index: usize) -> Result<Arc<Unit>> {
        let slot = self.units.get(index).ok_or(Error::Structure("a unit is missing"))?;
        let read = || {
            let mut raw = self.dwarf.unit(self.headers[index].clone())?;
            if let Some(skeleton) = &self.skeleton {
                raw.copy_relocated_attributes(&skeleton.raw);
            }
            let id = UnitId { table: self.id, index };
            Ok(Arc::new(Unit { id, dwarf: self.dwarf.clone(), raw, outline: OnceLock::new() }))
        };
        slot.get_or_init(read).clone()
    }

    /// The index of the last unit that starts at or before `offset`.
    pub fn index_at(&self, offset: DebugInfoOffset) -> Option<usize> {
        let starts_before =
            |header: &UnitHeader<Reader>| header.debug_info_offset().is_some_and(|at| at <= offset);
        self.headers.partition_point(starts_before).checked_sub(1)
    }

    pub fn find_offset(&self, offset: DebugInfoOffset) -> Option<(usize, UnitOffset)> {
        let index = self.index_at(offset)?;
        Some((index, offset.to_unit_offset(&self.headers[index])?))
    }

    pub fn find_signature(&self, signature: DebugTypeSignature) -> Option<(usize, UnitOffset)> {
        self.signatures.get(&signature).copied()
    }
}
