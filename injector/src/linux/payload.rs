//! The payload's file, which is built into the injector.

use std::borrow::Cow;
use std::fs::File;
use std::hash::BuildHasher;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

use goblin::elf::Elf;
use goblin::elf::program_header::PT_LOAD;
use goblin::elf::reloc::{R_X86_64_IRELATIVE, R_X86_64_RELATIVE};
use itt_abi::PAGE_SIZE;
use itt_abi::resident::Config;

use super::maps::Address;

pub const FILE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libitt_payload.so"));
const RELOCATION_SIZE: usize = 24;

/// The C library that a program is linked with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Libc {
    #[default]
    Glibc,
    Musl,
}

pub struct Payload {
    elf: Elf<'static>,
    /// In the file.
    config: usize,
}

/// Positions in the payload as it lies in memory.
pub struct Layout {
    pub entry: usize,
    pub resident: usize,
    pub code: Range<usize>,
    pub length: usize,
}

impl Payload {
    pub fn get() -> io::Result<&'static Self> {
        static PAYLOAD: LazyLock<Option<Payload>> = LazyLock::new(|| {
            Some(Payload {
                elf: Elf::parse(FILE).ok()?,
                config: memchr::memmem::rfind(FILE, &Config::MARKER)?,
            })
        });
        PAYLOAD.as_ref().ok_or_else(|| io::Error::other("this build's payload is damaged"))
    }

    /// The name of its memory file, by which a later injector of the same build knows it.
    pub fn name(&self) -> String {
        let build_id =
            self.elf.iter_note_headers(FILE).into_iter().flatten().flatten().next().map(|note| note.desc);
        format!("itt-inject-payload-{:08x}", rustc_hash::FxBuildHasher.hash_one(build_id) as u32)
    }

    /// Writes it for a loader to load.
    pub fn write_file(&self, out: &File, config: Config, libc: Libc) -> io::Result<()> {
        out.write_all_at(FILE, 0)?;
        out.write_all_at(&config_bytes(config), self.config as u64)?;
        // musl refuses a library with an IFUNC; zeroes are a relocation that does nothing.
        let table = self.elf.dynamic.as_ref().map_or(0, |dynamic| dynamic.info.rela);
        for (index, relocation) in self.elf.dynrelas.iter().enumerate() {
            if libc == Libc::Musl && relocation.r_type == R_X86_64_IRELATIVE {
                out.write_all_at(&[0; RELOCATION_SIZE], (table + index * RELOCATION_SIZE) as u64)?;
            }
        }
        Ok(())
    }

    fn segments(&self) -> impl Iterator<Item = &goblin::elf::ProgramHeader> {
        self.elf.program_headers.iter().filter(|segment| segment.p_type == PT_LOAD)
    }

    pub fn layout(&self) -> Layout {
        let code = self
            .segments()
            .find(|segment| segment.is_executable())
            .map(|segment| segment.vm_range())
            .unwrap_or_default();
        let holder = self.segments().find(|segment| segment.file_range().contains(&self.config));
        Layout {
            entry: self.elf.entry as usize,
            resident: holder
                .map_or(0, |segment| self.config - segment.p_offset as usize + segment.p_vaddr as usize),
            code: code.start / PAGE_SIZE * PAGE_SIZE..code.end,
            length: self.segments().map(|segment| segment.vm_range().end).max().unwrap_or(0),
        }
    }

    /// Writes it as a loader would have laid it out at `base`, without its zeroed data. Returns the length.
    pub fn write_image(&self, out: &File, base: Address) -> io::Result<usize> {
        for segment in self.segments() {
            let mut bytes = Cow::Borrowed(&FILE[segment.file_range()]);
            let relative =
                self.elf.dynrelas.iter().filter(|relocation| relocation.r_type == R_X86_64_RELATIVE);
            for relocation in
                relative.filter(|relocation| segment.vm_range().contains(&(relocation.r_offset as usize)))
            {
                let value = base.0.wrapping_add_signed(relocation.r_addend.unwrap_or(0));
                let position = (relocation.r_offset - segment.p_vaddr) as usize;
                bytes.to_mut()[position..][..8].copy_from_slice(&value.to_le_bytes());
            }
            out.write_all_at(&bytes, segment.p_vaddr)?;
        }
        Ok(out.metadata()?.len() as usize)
    }
}

pub fn config_bytes(config: Config) -> [u8; size_of::<Config>()] {
    // SAFETY: `Config` is integers without padding.
    unsafe { std::mem::transmute(config) }
}
