//! Split DWARF: the .dwo file of each unit, or the .dwp file that packs them all.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use gimli::{Dwarf, DwarfPackage, Reader as _};

use super::Reader;
use super::table::{Table, TableId, Unit, empty_section, load_section};
use crate::elf::Elf;
use crate::error::{Error, Result};
use crate::locate::real_folder;

pub struct SplitFiles {
    /// The module and its debug file. Split files may lie beside either.
    neighbours: Vec<PathBuf>,
    package: OnceLock<Result<Option<DwarfPackage<Reader>>>>,
}

impl SplitFiles {
    pub fn beside(neighbours: Vec<PathBuf>) -> Self {
        Self { neighbours, package: OnceLock::new() }
    }

    pub fn package(&self) -> Result<Option<&DwarfPackage<Reader>>> {
        let open = || {
            let real = self.neighbours.iter().filter_map(|path| path.canonicalize().ok());
            let mut paths =
                self.neighbours.iter().cloned().chain(real).map(|path| path.with_added_extension("dwp"));
            let Some(path) = paths.find(|path| path.is_file()) else { return Ok(None) };
            let file = Elf::open(&path)?;
            DwarfPackage::load(|id| load_section(&file, id, true), empty_section()).map(Some)
        };
        self.package.get_or_init(open).as_ref().map(Option::as_ref).map_err(Error::clone)
    }

    /// The units that `skeleton` stands for.
    pub fn open(&self, skeleton: &Arc<Unit>) -> Result<Arc<Table>> {
        let table =
            |dwarf| Table::new(TableId::Split(skeleton.id.index), Arc::new(dwarf), Some(skeleton.clone()));
        if let (Some(package), Some(id)) = (self.package()?, skeleton.raw.dwo_id)
            && let Some(dwarf) = package.find_cu(id, &skeleton.dwarf)?
        {
            return table(dwarf);
        }
        let name = skeleton.raw.dwo_name()?.ok_or(Error::Structure("a skeleton unit names no file"))?;
        let name = path_from(&skeleton.reader().attr_string(name)?)?;
        let as_built =
            skeleton.raw.comp_dir.as_ref().map(path_from).transpose()?.unwrap_or_default().join(&name);
        let file_name = Path::new(name.file_name().unwrap_or_default());
        let folders = self.neighbours.iter().map(|path| real_folder(path));
        let moved = folders.flat_map(|folder| [folder.join(&name), folder.join(file_name)]);
        for path in [as_built.clone()].into_iter().chain(moved).filter(|path| path.is_file()) {
            let file = Elf::open(&path)?;
            let mut dwarf = Dwarf::load(|id| load_section(&file, id, true))?;
            dwarf.make_dwo(&skeleton.dwarf);
            let table = table(dwarf)?;
            if unit_for(&table, skeleton).is_some() {
                return Ok(table);
            }
        }
        Err(Error::MissingPart(as_built))
    }
}

/// The unit in `table` that has the skeleton's id.
pub fn unit_for(table: &Table, skeleton: &Unit) -> Option<Arc<Unit>> {
    let mut units = (0..table.headers.len()).rev().filter_map(|index| table.unit(index).ok());
    units.find(|unit| unit.raw.dwo_id == skeleton.raw.dwo_id)
}

fn path_from(text: &Reader) -> Result<PathBuf> {
    Ok(PathBuf::from(&*text.to_string_lossy()?))
}
