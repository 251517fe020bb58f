//! The little of ELF that debug information needs. Only section headers are parsed, which keeps it cheap.

mod bytes;
mod compression;
mod symbols;

use std::ffi::CStr;
use std::ops::Range;
use std::path::{Path, PathBuf};

pub use bytes::Bytes;
use goblin::container::{Container, Ctx, Endian};
use goblin::elf::section_header::{SHF_COMPRESSED, SHN_XINDEX, SHT_NOBITS, SHT_NOTE};
use goblin::elf::{SectionHeader, header, note};
pub use symbols::{FunctionSymbol, FunctionSymbols};

use crate::dwarf::Reader;
use crate::error::{Error, Result};

const CONTEXT: Ctx = Ctx { container: Container::Big, le: Endian::Little };

/// The ELF file in a module's `.gnu_debugdata`, whose `.symtab` names the functions that `.dynsym` omits.
pub fn mini_debug_info(module: &[u8]) -> Result<Option<Vec<u8>>> {
    Elf::parse(module)?.contents(".gnu_debugdata")?.map(compression::xz).transpose()
}

pub struct Elf<B> {
    pub bytes: B,
    sections: Vec<SectionHeader>,
    names: Range<usize>,
}

impl<B: std::ops::Deref<Target = [u8]>> Elf<B> {
    pub fn parse(bytes: B) -> Result<Self> {
        let header = goblin::elf::Elf::parse_header(&bytes)?;
        if header.e_machine != header::EM_X86_64 || header.container()? != Container::Big {
            return Err(Error::UnsupportedFile);
        }
        let sections = SectionHeader::parse(&bytes, header.e_shoff as usize, header.e_shnum.into(), CONTEXT)?;
        let names_index = match u32::from(header.e_shstrndx) {
            SHN_XINDEX => sections.first().map_or(0, |first| first.sh_link),
            index => index,
        };
        let names = sections.get(names_index as usize).map(|names| range(names, &bytes)).transpose()?;
        Ok(Self { bytes, sections, names: names.unwrap_or(0..0) })
    }

    fn named(&self, name: &str) -> impl Iterator<Item = &SectionHeader> {
        let names = &self.bytes[self.names.clone()];
        self.sections.iter().filter(move |section| {
            let after = names.get(section.sh_name..).and_then(|rest| rest.strip_prefix(name.as_bytes()));
            section.sh_type != SHT_NOBITS && after.is_some_and(|after| after.first() == Some(&0))
        })
    }

    fn data(&self, section: &SectionHeader) -> Result<&[u8]> {
        Ok(&self.bytes[range(section, &self.bytes)?])
    }

    /// A section as it is stored.
    fn contents(&self, name: &str) -> Result<Option<&[u8]>> {
        self.named(name).next().map(|section| self.data(section)).transpose()
    }

    pub fn has_dwarf(&self) -> bool {
        self.named(".debug_info").chain(self.named(".zdebug_info")).next().is_some()
    }

    pub fn build_id(&self) -> Option<&[u8]> {
        let notes = self.sections.iter().filter(|section| section.sh_type == SHT_NOTE);
        notes.filter_map(|section| self.data(section).ok()).find_map(find_build_id)
    }

    /// The name and CRC of the separate debug file.
    pub fn debug_link(&self) -> Option<(PathBuf, u32)> {
        let (name, rest) = split_path(self.contents(".gnu_debuglink").ok()??)?;
        Some((name, u32::from_le_bytes(*rest.last_chunk()?)))
    }

    /// The path and id of the file into which dwz moved shared entries.
    pub fn supplementary_link(&self) -> Option<(PathBuf, &[u8])> {
        let gnu = self.contents(".gnu_debugaltlink").ok()?.and_then(split_path);
        gnu.or_else(|| self.standard_supplement().filter(|(path, _)| !path.as_os_str().is_empty()))
    }

    /// The id by which other files refer to this one.
    pub fn identity(&self) -> Option<&[u8]> {
        self.build_id().or_else(|| Some(self.standard_supplement()?.1))
    }

    /// `.debug_sup` holds a version, a flag, a path, and a checksum after its length.
    fn standard_supplement(&self) -> Option<(PathBuf, &[u8])> {
        let (path, rest) = split_path(self.contents(".debug_sup").ok()??.get(3..)?)?;
        Some((path, rest.get(1..)?))
    }

    /// The machine code from `address` to the end of its section.
    pub fn code_at(&self, address: u64) -> &[u8] {
        let mut code =
            self.sections.iter().filter(|section| section.is_executable() && section.sh_type != SHT_NOBITS);
        let from_address = |section: &SectionHeader| {
            let offset = address.checked_sub(section.sh_addr).filter(|&offset| offset < section.sh_size)?;
            self.data(section).ok()?.get(offset as usize..)
        };
        code.find_map(from_address).unwrap_or_default()
    }
}

impl Elf<Bytes> {
    pub fn open(path: &Path) -> Result<Self> {
        Self::parse(Bytes::map(path)?)
    }

    /// A `.debug_*` section, decompressed. It is empty if the file lacks it.
    pub fn dwarf_section(&self, name: &str) -> Result<Reader> {
        let reader = |bytes: Bytes| Reader::new(bytes, gimli::LittleEndian);
        let mut parts = Vec::new();
        for section in self.named(name) {
            parts.push(match section.sh_flags & u64::from(SHF_COMPRESSED) {
                0 => reader(self.bytes.clone()).range(range(section, &self.bytes)?),
                _ => reader(compression::standard(self.data(section)?)?.into()),
            });
        }
        for section in self.named(&name.replacen(".debug", ".zdebug", 1)) {
            parts.push(reader(compression::gnu(self.data(section)?)?.into()));
        }
        // A .dwo file gives each type unit a section of its own.
        match parts.len() {
            1 => Ok(parts.remove(0)),
            _ if parts.iter().map(|part| part.bytes().len()).sum::<usize>() / 64 > self.bytes.len() => {
                Err(Error::Elf(format!("its {name} sections overlap")))
            }
            _ => Ok(reader(parts.iter().map(Reader::bytes).collect::<Vec<_>>().concat().into())),
        }
    }
}

fn range(section: &SectionHeader, file: &[u8]) -> Result<Range<usize>> {
    let end = section.sh_offset.checked_add(section.sh_size).filter(|&end| end <= file.len() as u64);
    let end = end.ok_or_else(|| Error::Elf("a section lies beyond the end of the file".to_owned()))?;
    Ok(section.sh_offset as usize..end as usize)
}

fn find_build_id(mut notes: &[u8]) -> Option<&[u8]> {
    loop {
        let (header, rest) = notes.split_at_checked(12)?;
        let word = |index: usize| u32::from_le_bytes(header.as_chunks().0[index]);
        let (name, rest) = rest.split_at_checked((word(0) as usize).next_multiple_of(4))?;
        if name == b"GNU\0" && word(2) == note::NT_GNU_BUILD_ID {
            return rest.get(..word(1) as usize).filter(|id| id.len() >= 2);
        }
        notes = rest.get((word(1) as usize).next_multiple_of(4)..)?;
    }
}

fn split_path(data: &[u8]) -> Option<(PathBuf, &[u8])> {
    let path = CStr::from_bytes_until_nul(data).ok()?;
    Some((PathBuf::from(&*path.to_string_lossy()), &data[path.count_bytes() + 1..]))
}
