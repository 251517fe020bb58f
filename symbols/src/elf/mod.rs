//! ELF modules. Opening one reads only its headers; the rest is read when it is asked for.

mod callers;
mod layout;
mod symbols;
mod unwind;

use std::fs::File;
use std::ops::Range;

use goblin::container::{Container, Ctx, Endian};
use goblin::elf::note::{NT_GNU_BUILD_ID, Note};
use goblin::elf::program_header::{PF_X, PT_INTERP, PT_LOAD, PT_NOTE};
use goblin::elf::section_header::SHT_NOBITS;
use goblin::elf::{Dynamic, Elf, ProgramHeader, SectionHeader, dynamic, header};
use memmap2::Mmap;
use scroll::Pread;

pub use callers::{CallerRule, Registers, UnwindTable};
pub use layout::Layout;
pub use symbols::Function;

use crate::{Error, Offset};

const CONTEXT: Ctx = Ctx { container: Container::Big, le: Endian::Little };
const PAGE_SIZE: u64 = 4096;

pub struct Module {
    file: Box<dyn AsRef<[u8]> + Send + Sync>,
    header: header::Header,
    segments: Vec<ProgramHeader>,
    sections: Vec<SectionHeader>,
    dynamic: Option<Dynamic>,
    /// Files that hold the symbols that were stripped from this one.
    companions: Vec<Module>,
}

impl Module {
    pub fn open(file: &File) -> Result<Self, Error> {
        // SAFETY: the mapping is only read. If the file is cut short meanwhile, reading it raises SIGBUS,
        // as it does in the program that has the same file mapped.
        #[allow(unsafe_code)]
        Self::parse(unsafe { Mmap::map(file)? })
    }

    pub fn parse(file: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self, Error> {
        let bytes = file.as_ref();
        match bytes.strip_prefix(header::ELFMAG) {
            None => return Err(Error::NotElf),
            Some([header::ELFCLASS32, ..]) => return Err(Error::ThirtyTwoBit),
            Some(_) => {}
        }
        let header = Elf::parse_header(bytes)?;
        if header.e_machine != header::EM_X86_64 {
            return Err(Error::OtherMachine);
        }
        let segments = ProgramHeader::parse(bytes, header.e_phoff as usize, header.e_phnum.into(), CONTEXT)?;
        // A program runs without its section headers, so damaged ones count as absent.
        let sections = SectionHeader::parse(bytes, header.e_shoff as usize, header.e_shnum.into(), CONTEXT);
        let dynamic = Dynamic::parse(bytes, &segments, CONTEXT).ok().flatten();
        let sections = sections.unwrap_or_default();
        Ok(Self { file: Box::new(file), header, segments, sections, dynamic, companions: Vec::new() })
    }

    /// Adds the symbols of a separate debug file.
    pub fn add_companion(&mut self, companion: Module) {
        self.companions.push(companion);
    }

    pub fn file(&self) -> &[u8] {
        (*self.file).as_ref()
    }

    pub fn soname(&self) -> Option<&str> {
        self.dynamic_strings(dynamic::DT_SONAME).next()
    }

    /// The libraries that it names.
    pub fn needed(&self) -> impl Iterator<Item = &str> {
        self.dynamic_strings(dynamic::DT_NEEDED)
    }

    /// The path of the loader, which a static program lacks.
    pub fn interpreter(&self) -> Option<&str> {
        let segment = self.segments.iter().find(|segment| segment.p_type == PT_INTERP)?;
        string_at(self.file(), segment.p_offset as usize)
    }

    /// Whether it is a program that runs without a loader, and is no loader itself.
    pub fn is_static(&self) -> bool {
        let is_library = self.soname().is_some() || self.needed().next().is_some();
        let is_program = self.header.e_type == header::ET_EXEC
            || self.dynamic.as_ref().is_some_and(|dynamic| dynamic.info.flags_1 & dynamic::DF_1_PIE != 0);
        self.interpreter().is_none() && !is_library && is_program
    }

    /// Whether it is musl's C library, which is its loader too.
    pub fn is_musl(&self) -> bool {
        self.needed().next().is_none() && self.function("__dls3").is_some()
    }

    pub fn build_id(&self) -> Option<&[u8]> {
        self.segments.iter().filter(|segment| segment.p_type == PT_NOTE).find_map(|segment| {
            let (bytes, mut at) = (self.file_range(segment.p_offset, segment.p_filesz), 0);
            let mut notes = std::iter::from_fn(|| {
                bytes.gread_with::<Note>(&mut at, (segment.p_align as usize, CONTEXT)).ok()
            });
            notes.find(|note| note.n_type == NT_GNU_BUILD_ID && note.name == "GNU").map(|note| note.desc)
        })
    }

    pub fn entry_point(&self) -> Offset {
        Offset(self.header.e_entry)
    }

    pub fn is_go(&self) -> bool {
        [".go.buildinfo", ".note.go.buildid", ".gopclntab"].iter().any(|name| self.section(name).is_some())
    }

    /// Whether the loader writes into its code.
    pub fn relocates_code(&self) -> bool {
        self.dynamic
            .as_ref()
            .is_some_and(|dynamic| dynamic.info.textrel || dynamic.info.flags & dynamic::DF_TEXTREL != 0)
    }

    /// Whether it may have an unwinder linked in, rather than use another module's.
    pub fn may_hold_unwinder(&self) -> bool {
        let handles_exceptions = self.sections.is_empty() || self.section(".gcc_except_table").is_some();
        self.function("_Unwind_Resume").is_some() || handles_exceptions && !self.imports("_Unwind_Resume")
    }

    fn loaded(&self) -> impl Iterator<Item = &ProgramHeader> {
        self.segments.iter().filter(|segment| segment.p_type == PT_LOAD)
    }

    pub fn code_segments(&self) -> impl Iterator<Item = Range<Offset>> {
        self.loaded().filter(|segment| segment.p_flags & PF_X != 0).map(extent)
    }

    pub fn has_writable_code(&self) -> bool {
        self.loaded().any(|segment| segment.is_executable() && segment.is_write())
    }

    /// From the start of the first segment to the end of the last.
    pub fn extent(&self) -> Range<Offset> {
        let whole = self.loaded().map(extent).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        whole.unwrap_or_default()
    }

    /// What is left of the last page of code: executable, and used by nothing.
    pub fn spare_code(&self) -> Range<Offset> {
        let end = self.code_segments().last().unwrap_or_default().end;
        let page_end = Offset(end.0.checked_next_multiple_of(PAGE_SIZE).unwrap_or(end.0));
        let shared = self.loaded().any(|segment| (end..page_end).contains(&Offset(segment.p_vaddr)));
        end..if shared { end } else { page_end }
    }

    /// The file's bytes at this place, or as many of them as there are.
    pub fn bytes(&self, at: Offset, length: usize) -> &[u8] {
        let bytes = self.bytes_from(at);
        &bytes[..bytes.len().min(length)]
    }

    fn bytes_from(&self, at: Offset) -> &[u8] {
        let bytes = self.loaded().find_map(|segment| {
            let inside = at.0.checked_sub(segment.p_vaddr).filter(|&inside| inside < segment.p_filesz)?;
            self.file_range(segment.p_offset, segment.p_filesz).get(inside as usize..)
        });
        bytes.unwrap_or_default()
    }

    fn file_range(&self, start: u64, length: u64) -> &[u8] {
        let rest = self.file().get(start as usize..).unwrap_or_default();
        &rest[..rest.len().min(length as usize)]
    }

    fn section_bytes(&self, section: &SectionHeader) -> &[u8] {
        self.file_range(section.sh_offset, if section.sh_type == SHT_NOBITS { 0 } else { section.sh_size })
    }

    fn section(&self, name: &str) -> Option<&SectionHeader> {
        let names = self.section_bytes(self.sections.get(usize::from(self.header.e_shstrndx))?);
        self.sections.iter().find(|section| string_at(names, section.sh_name) == Some(name))
    }

    fn dynamic_values(&self, tag: u64) -> impl Iterator<Item = u64> {
        let entries = self.dynamic.iter().flat_map(|dynamic| &dynamic.dyns);
        entries.filter(move |entry| entry.d_tag == tag).map(|entry| entry.d_val)
    }

    /// The table whose address has the first tag, cut to the size that has the second.
    fn dynamic_table(&self, address: u64, size: u64) -> &[u8] {
        let bytes =
            self.dynamic_values(address).next().map(|at| self.bytes_from(Offset(at))).unwrap_or_default();
        &bytes[..bytes.len().min(self.dynamic_values(size).next().unwrap_or(u64::MAX) as usize)]
    }

    fn dynamic_strings(&self, tag: u64) -> impl Iterator<Item = &str> {
        let strings = self.dynamic_table(dynamic::DT_STRTAB, dynamic::DT_STRSZ);
        self.dynamic_values(tag).filter_map(|at| string_at(strings, at as usize))
    }
}

fn extent(segment: &ProgramHeader) -> Range<Offset> {
    Offset(segment.p_vaddr)..Offset(segment.p_vaddr) + segment.p_memsz as usize
}

fn string_at(strings: &[u8], at: usize) -> Option<&str> {
    std::ffi::CStr::from_bytes_until_nul(strings.get(at..)?).ok()?.to_str().ok()
}
