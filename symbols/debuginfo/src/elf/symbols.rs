//! What the symbol table says about a function and DWARF does not: whether it is a clone, or internal.

use std::ffi::CStr;

use goblin::elf::section_header::SHT_SYMTAB;
use goblin::elf::sym::{STB_LOCAL, STT_FUNC, STV_DEFAULT, Symtab, sym64};
use rustc_hash::FxHashMap;

use super::{Bytes, CONTEXT, Elf};

/// Suffixes that gcc adds without changing a function's parameters.
const RENAMING_SUFFIXES: [&str; 2] = ["lto_priv", "localalias"];

#[derive(Clone, Copy, Default)]
pub struct FunctionSymbol {
    /// Some name of it lacks a suffix such as `.isra.0`.
    pub is_original: bool,
    /// Other object files can call it, so the compiler had to keep its convention.
    pub is_external: bool,
}

pub type FunctionSymbols = FxHashMap<u64, FunctionSymbol>;

impl Elf<Bytes> {
    /// By address. `None` if there is no usable `.symtab`.
    pub fn function_symbols(&self) -> Option<FunctionSymbols> {
        let section = self.sections.iter().find(|section| section.sh_type == SHT_SYMTAB)?;
        let names = self.data(self.sections.get(section.sh_link as usize)?).ok()?;
        let data = self.data(section).ok()?;
        let mut functions = FunctionSymbols::default();
        for symbol in &Symtab::parse(data, 0, data.len() / sym64::SIZEOF_SYM, CONTEXT).ok()? {
            if symbol.st_type() != STT_FUNC {
                continue;
            }
            let name = CStr::from_bytes_until_nul(names.get(symbol.st_name..)?).ok()?.to_string_lossy();
            // A version, as in `memcpy@GLIBC_2.2.5`, is no suffix.
            let mut suffixes = name.split('@').next()?.split('.').skip(1);
            let is_original =
                suffixes.all(|part| RENAMING_SUFFIXES.contains(&part) || part.parse::<u32>().is_ok());
            let is_shared = symbol.st_bind() != STB_LOCAL || symbol.st_visibility() != STV_DEFAULT;
            let function = functions.entry(symbol.st_value).or_default();
            function.is_original |= is_original;
            // ThinLTO exports internal functions as `name.llvm.1234`, after optimising them.
            function.is_external |= is_shared && !name.contains(".llvm.");
        }
        Some(functions)
    }
}
