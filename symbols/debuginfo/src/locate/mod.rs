//! Finds the files that hold a module's debug information, where gdb would look.

mod debuginfod;

use std::path::{Path, PathBuf};

pub use debuginfod::Debuginfod;

use crate::elf::{Bytes, Elf};
use crate::error::{Error, Result};

/// Where to look for debug files, besides next to the module.
#[derive(Clone, Debug, Default)]
pub struct Search {
    /// Trees laid out like `/usr/lib/debug`.
    pub directories: Vec<PathBuf>,
    pub debuginfod: Option<Debuginfod>,
}

impl Search {
    /// `/usr/lib/debug`, debuginfod's cache, and the servers in `DEBUGINFOD_URLS`.
    pub fn from_environment() -> Self {
        Self { directories: vec!["/usr/lib/debug".into()], debuginfod: Debuginfod::from_environment() }
    }

    /// The same search without asking any server. Earlier downloads are still found.
    pub fn offline(mut self) -> Self {
        self.debuginfod.iter_mut().for_each(|debuginfod| debuginfod.urls.clear());
        self
    }

    pub(crate) fn debug_file(
        &self,
        path: &Path,
        module: &Elf<impl std::ops::Deref<Target = [u8]>>,
    ) -> Result<Found> {
        let id = module.build_id();
        let local = id.and_then(|id| self.by_id(id)).or_else(|| self.by_link(path, module.debug_link()?, id));
        if local.is_some() { Ok(local) } else { self.download(id) }
    }

    /// The dwz file that the debug file at `path` links to, if it links to one.
    pub(crate) fn supplementary_file(&self, path: &Path, debug: &Elf<Bytes>) -> Result<Found> {
        let Some((link, id)) = debug.supplementary_link() else { return Ok(None) };
        let rerooted = link
            .strip_prefix("/usr/lib/debug")
            .into_iter()
            .flat_map(|rest| self.directories.iter().map(move |directory| directory.join(rest)));
        let mut candidates = [real_folder(path).join(&link)].into_iter().chain(rerooted);
        match candidates.find_map(|path| open_with_id(path, id)).or_else(|| self.by_id(id)) {
            Some(found) => Ok(Some(found)),
            None => self.download(Some(id))?.ok_or(Error::MissingPart(link)).map(Some),
        }
    }

    fn by_id(&self, id: &[u8]) -> Found {
        let (first, rest) = id.split_at_checked(1)?;
        let name = format!(".build-id/{}/{}.debug", hex(first), hex(rest));
        self.directories.iter().find_map(|directory| open_with_id(directory.join(&name), id))
    }

    fn by_link(&self, module: &Path, (name, crc): (PathBuf, u32), id: Option<&[u8]>) -> Found {
        let folder = real_folder(module);
        let relative = folder.strip_prefix("/").unwrap_or(&folder);
        let mirrors = self.directories.iter().map(|directory| directory.join(relative));
        let name = name.file_name()?;
        [folder.clone(), folder.join(".debug")].into_iter().chain(mirrors).find_map(|folder| {
            let path = folder.join(name);
            // The link often holds the module's own name.
            let file =
                Elf::open(&path).ok().filter(|file| file.debug_link().is_none_or(|link| link.1 != crc))?;
            let matches = match (id, file.build_id()) {
                (Some(wanted), Some(found)) => wanted == found,
                _ => checksum(&file.bytes) == crc,
            };
            matches.then_some((path, file))
        })
    }

    fn download(&self, id: Option<&[u8]>) -> Result<Found> {
        self.debuginfod.as_ref().zip(id).map_or(Ok(None), |(debuginfod, id)| debuginfod.find(id))
    }
}

pub(crate) type Found = Option<(PathBuf, Elf<Bytes>)>;

/// The mapped debug file of the module at `path`, verified by build id or CRC.
///
/// When there is none this costs a few failed `stat` calls. It never decompresses anything.
pub fn separate_debug_file(path: &Path, module: &[u8], search: &Search) -> Result<Option<Bytes>> {
    Ok(search.debug_file(path, &Elf::parse(module)?)?.map(|(_, file)| file.bytes))
}

/// The folder that holds `path` once links are followed.
pub(crate) fn real_folder(path: &Path) -> PathBuf {
    let mut real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    real.pop();
    real
}

fn open_with_id(path: PathBuf, id: &[u8]) -> Found {
    let file = Elf::open(&path).ok()?;
    (file.identity() == Some(id)).then_some((path, file))
}

fn checksum(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
