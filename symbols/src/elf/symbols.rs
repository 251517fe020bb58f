//! The functions in a module's symbol tables.

use goblin::elf::dynamic::{DT_STRSZ, DT_STRTAB, DT_SYMTAB};
use goblin::elf::section_header::{SHN_LORESERVE, SHN_UNDEF, SHT_DYNSYM, SHT_SYMTAB};
use goblin::elf::sym::{STB_LOCAL, STT_FUNC, STT_GNU_IFUNC, STT_NOTYPE, STT_OBJECT};
use goblin::elf::{Elf, Sym, Symtab};

use super::{CONTEXT, Module, string_at};
use crate::Offset;

const SYMBOL_SIZE: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Function<'a> {
    /// Without its version.
    pub symbol: &'a str,
    pub address: Offset,
    /// 0 if unknown.
    pub size: usize,
    /// The address is that of a resolver, which returns the function's.
    pub indirect: bool,
    pub exported: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Table<'a> {
    entries: &'a [u8],
    strings: &'a [u8],
}

impl<'a> Table<'a> {
    fn parsed(self) -> Symtab<'a> {
        Symtab::parse(self.entries, 0, self.entries.len() / SYMBOL_SIZE, CONTEXT).unwrap_or_default()
    }

    fn iter(self) -> impl Iterator<Item = Sym> {
        self.parsed().iter()
    }

    pub fn name_of(self, index: usize) -> Option<&'a str> {
        string_at(self.strings, self.parsed().get(index)?.st_name)
    }

    pub fn variable_at(self, index: usize) -> Option<Offset> {
        let symbol = self
            .parsed()
            .get(index)
            .filter(|symbol| symbol.st_type() == STT_OBJECT && symbol.st_shndx != SHN_UNDEF as usize)?;
        Some(Offset(symbol.st_value))
    }

    /// Compares in place, which is much quicker than measuring each name first.
    fn is_called(self, symbol: &Sym, name: &str) -> bool {
        let rest = self.strings.get(symbol.st_name..).and_then(|text| text.strip_prefix(name.as_bytes()));
        matches!(rest, Some([0, ..]))
    }

    fn function(self, symbol: Sym, exported: bool) -> Option<Function<'a>> {
        // An undefined symbol of a fixed-address program has a value too: that of its PLT stub.
        let defined = symbol.st_shndx != SHN_UNDEF as usize && symbol.st_shndx < SHN_LORESERVE as usize;
        let callable = match symbol.st_type() {
            STT_FUNC | STT_GNU_IFUNC => true,
            // Assembly that says how long it is, but not what.
            STT_NOTYPE => symbol.st_bind() != STB_LOCAL && symbol.st_size != 0,
            _ => false,
        };
        let name = (defined && callable).then(|| string_at(self.strings, symbol.st_name))??;
        Some(Function {
            symbol: name.split('@').next().filter(|name| !name.is_empty())?,
            address: Offset(symbol.st_value),
            size: symbol.st_size as usize,
            indirect: symbol.st_type() == STT_GNU_IFUNC,
            exported,
        })
    }
}

impl Module {
    /// Every function symbol, exported ones first. One function may have several.
    pub fn functions(&self) -> impl Iterator<Item = Function<'_>> {
        let full = std::iter::once(self).chain(&self.companions).filter_map(|file| file.table(SHT_SYMTAB));
        let tables = std::iter::once((self.dynamic_symbols(), true)).chain(full.map(|table| (table, false)));
        let code: Vec<_> = self.code_segments().collect();
        tables
            .flat_map(|(table, exported)| {
                table.iter().filter_map(move |symbol| table.function(symbol, exported))
            })
            .filter(move |function| code.iter().any(|segment| segment.contains(&function.address)))
    }

    /// The function that it exports under this name.
    pub fn function(&self, name: &str) -> Option<Function<'_>> {
        let table = self.dynamic_symbols();
        table
            .iter()
            .filter(|symbol| table.is_called(symbol, name))
            .find_map(|symbol| table.function(symbol, true))
    }

    pub fn has_symbol_table(&self) -> bool {
        self.table(SHT_SYMTAB).is_some()
    }

    pub(super) fn imports(&self, name: &str) -> bool {
        let table = self.dynamic_symbols();
        table.iter().any(|symbol| symbol.st_shndx == SHN_UNDEF as usize && table.is_called(&symbol, name))
    }

    fn table(&self, kind: u32) -> Option<Table<'_>> {
        let section = self.sections.iter().find(|section| section.sh_type == kind)?;
        let strings = self.section_bytes(self.sections.get(section.sh_link as usize)?);
        Some(Table { entries: self.section_bytes(section), strings })
    }

    pub(super) fn dynamic_symbols(&self) -> Table<'_> {
        self.table(SHT_DYNSYM).or_else(|| self.dynamic_symbols_without_sections()).unwrap_or_default()
    }

    /// The table's length then follows only from the hash tables, which goblin reads.
    fn dynamic_symbols_without_sections(&self) -> Option<Table<'_>> {
        let entries = self.bytes_from(Offset(self.dynamic_values(DT_SYMTAB).next()?));
        let length = Elf::parse(self.file()).ok()?.dynsyms.len() * SYMBOL_SIZE;
        Some(Table { entries: entries.get(..length)?, strings: self.dynamic_table(DT_STRTAB, DT_STRSZ) })
    }
}
