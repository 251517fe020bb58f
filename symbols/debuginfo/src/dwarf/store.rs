//! All the DWARF of one module, and references between its parts.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use gimli::{AttributeValue, DebugTypeSignature, Dwarf, UnitOffset};
use rustc_hash::FxHashMap;

use super::addresses::UnitRanges;
use super::split::{self, SplitFiles};
use super::table::{Table, TableId, Unit, UnitId, load_section};
use super::{Entry, EntryId, Value};
use crate::elf::{Bytes, Elf};
use crate::error::{Error, Result};

const DANGLING: Error = Error::Structure("a reference leads nowhere");

pub struct Store {
    pub(super) main: Arc<Table>,
    others: Mutex<FxHashMap<TableId, Result<Arc<Table>>>>,
    split_files: SplitFiles,
    pub(super) ranges: UnitRanges,
    pub(super) names: OnceLock<super::names::NameIndex>,
}

impl Store {
    /// Split files are looked for beside `neighbours`.
    pub fn new(
        file: &Elf<Bytes>,
        supplementary: Option<&Elf<Bytes>>,
        neighbours: Vec<PathBuf>,
    ) -> Result<Self> {
        let mut dwarf = Dwarf::load(|id| load_section(file, id, false))?;
        if let Some(file) = supplementary {
            dwarf.load_sup(|id| load_section(file, id, false))?;
        }
        Ok(Self {
            main: Table::new(TableId::Main, Arc::new(dwarf), None)?,
            others: Mutex::default(),
            split_files: SplitFiles::beside(neighbours),
            ranges: UnitRanges::default(),
            names: OnceLock::new(),
        })
    }

    fn table(&self, id: TableId) -> Result<Arc<Table>> {
        let open = || match id {
            TableId::Main => Ok(self.main.clone()),
            TableId::Supplementary => Table::new(id, self.main.dwarf.sup.clone().ok_or(DANGLING)?, None),
            TableId::Split(index) => self.split_files.open(&self.main.unit(index)?),
            TableId::PackagedType(row) => {
                let dwarf =
                    self.split_files.package()?.ok_or(DANGLING)?.tu_sections(row, &self.main.dwarf)?;
                Table::new(id, Arc::new(dwarf), None)
            }
        };
        self.others.lock().unwrap_or_else(PoisonError::into_inner).entry(id).or_insert_with(open).clone()
    }

    /// A unit of the main table, or the split unit that it stands for.
    pub(super) fn full_unit(&self, index: usize) -> Result<Arc<Unit>> {
        let unit = self.main.unit(index)?;
        if unit.raw.dwo_id.is_none() {
            return Ok(unit);
        }
        split::unit_for(&*self.table(TableId::Split(index))?, &unit).ok_or(DANGLING)
    }

    /// Every unit, in every file.
    pub(super) fn all_units(&self) -> Vec<Result<Arc<Unit>>> {
        let mut ids = vec![TableId::Main];
        ids.extend(self.main.dwarf.sup().map(|_| TableId::Supplementary));
        let is_skeleton = |&index: &usize| self.main.unit(index).is_ok_and(|unit| unit.raw.dwo_id.is_some());
        ids.extend((0..self.main.headers.len()).filter(is_skeleton).map(TableId::Split));
        if let Ok(Some(package)) = self.split_files.package() {
            ids.extend((1..=package.tu_index.unit_count()).map(TableId::PackagedType));
        }
        let units_of = |id| match self.table(id) {
            Ok(table) => (0..table.headers.len()).map(|index| table.unit(index)).collect(),
            Err(error) => vec![Err(error)],
        };
        ids.into_iter().flat_map(units_of).collect()
    }

    pub fn entry(&self, id: EntryId) -> Result<Entry> {
        Entry::read(&self.table(id.unit.table)?.unit(id.unit.index)?, id.offset)
    }

    /// Where a reference in `unit` leads.
    pub(super) fn target(&self, unit: &Unit, reference: Value) -> Result<EntryId> {
        let at_offset =
            |table, offset| entry_id(table, self.table(table)?.find_offset(offset)).ok_or(DANGLING);
        match reference {
            AttributeValue::UnitRef(offset) => Ok(EntryId { unit: unit.id, offset }),
            AttributeValue::DebugInfoRef(offset) => at_offset(unit.id.table, offset),
            AttributeValue::DebugInfoRefSup(offset) => at_offset(TableId::Supplementary, offset),
            AttributeValue::DebugTypesRef(signature) => self.type_unit(unit.id.table, signature),
            _ => Err(DANGLING),
        }
    }

    fn type_unit(&self, near: TableId, signature: DebugTypeSignature) -> Result<EntryId> {
        if let Some(id) = entry_id(near, self.table(near)?.find_signature(signature)) {
            return Ok(id);
        }
        let row = self.split_files.package()?.and_then(|package| package.tu_index.find(signature.0));
        let table = row.map_or(TableId::Main, TableId::PackagedType);
        entry_id(table, self.table(table)?.find_signature(signature)).ok_or(DANGLING)
    }
}

fn entry_id(table: TableId, found: Option<(usize, UnitOffset)>) -> Option<EntryId> {
    found.map(|(index, offset)| EntryId { unit: UnitId { table, index }, offset })
}
