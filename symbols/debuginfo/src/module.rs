//! One module's debug information.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use crate::dwarf::Store;
use crate::elf::{Bytes, Elf, FunctionSymbol, FunctionSymbols};
use crate::error::Result;
use crate::types::Types;
use crate::{FunctionScope, Search};

pub struct DebugInfo {
    pub(crate) types: Arc<Types>,
    pub(crate) module: Elf<Bytes>,
    separate: Option<Elf<Bytes>>,
    symbols: OnceLock<FunctionSymbols>,
}

impl DebugInfo {
    /// Finds the DWARF of the module at `path` and decompresses it if need be. `None` if there is none.
    pub fn open(path: &Path, search: &Search) -> Result<Option<Self>> {
        let module = Elf::open(path)?;
        let separate = if module.has_dwarf() { None } else { search.debug_file(path, &module)? };
        let (debug_path, debug) = separate.as_ref().map_or((path, &module), |(path, file)| (path, file));
        if !debug.has_dwarf() {
            return Ok(None);
        }
        let supplementary = search.supplementary_file(debug_path, debug)?.map(|(_, file)| file);
        let store = Store::new(debug, supplementary.as_ref(), vec![path.to_owned(), debug_path.to_owned()])?;
        let separate = separate.map(|(_, file)| file);
        Ok(Some(Self { types: Types::new(store), module, separate, symbols: OnceLock::new() }))
    }

    /// The view from the function whose first instruction is at `address`, as the module's file states it.
    ///
    /// If no described function starts there, the module's globals and types are still found.
    pub fn at(&self, address: u64) -> FunctionScope<'_> {
        FunctionScope::new(self, address)
    }

    pub(crate) fn symbol_at(&self, address: u64) -> Option<FunctionSymbol> {
        let read =
            || self.separate.iter().chain([&self.module]).find_map(Elf::function_symbols).unwrap_or_default();
        self.symbols.get_or_init(read).get(&address).copied()
    }
}

impl Drop for DebugInfo {
    fn drop(&mut self) {
        self.types.close_cache();
    }
}
