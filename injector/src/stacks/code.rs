//! The modules that stacks pass through. Each is read once, and kept to the end.

use std::hash::{Hash, Hasher};
use std::sync::{Mutex, OnceLock};

use itt_symbols::{Code as _, Layout, Module, Name, Offset, UnwindTable};
use rustc_hash::FxHashMap;

use crate::sync::lock;

/// The beginnings of the names of the modules that come with the system rather than with the program.
const SYSTEM: [&str; 16] = [
    "libc.",
    "libc-",
    "libm.",
    "libm-",
    "libmvec.",
    "libpthread",
    "libdl.",
    "librt.",
    "libresolv.",
    "libnss_",
    "libstdc++.",
    "libc++",
    "libgcc_s.",
    "ld-",
    "[vdso]",
    "libunwind.",
];

pub struct Code {
    pub name: String,
    pub module: &'static Module,
    table: OnceLock<UnwindTable<'static>>,
    layout: OnceLock<Layout<'static>>,
    symbols: OnceLock<FxHashMap<Offset, &'static str>>,
}

impl Code {
    pub fn is_system(&self) -> bool {
        SYSTEM.iter().any(|name| self.name.starts_with(name))
    }

    pub fn unwind_table(&self) -> &UnwindTable<'static> {
        self.table.get_or_init(|| self.module.unwind_table())
    }

    pub fn layout(&self) -> &Layout<'static> {
        self.layout.get_or_init(|| self.module.layout())
    }

    /// The start of the function that holds `at`.
    pub fn function_at(&self, at: Offset) -> Offset {
        let unit = self.layout().unit_at(at).map(|index| self.layout().units()[index]);
        // What follows a function's end is code that nothing describes.
        unit.map_or(at, |unit| if at < unit.end { unit.start } else { unit.end })
    }

    /// Of a function's aliases, the one that a programmer is most likely to have written.
    pub fn symbol(&self, function: Offset) -> Option<&'static str> {
        let collect = || {
            let mut all: Vec<_> = self.module.functions().collect();
            all.sort_by_key(|one| {
                std::cmp::Reverse((!one.exported, one.symbol.starts_with('_'), one.symbol.len(), one.symbol))
            });
            all.into_iter().map(|one| (one.address, one.symbol)).collect()
        };
        self.symbols.get_or_init(collect).get(&function).copied()
    }

    pub fn function_name(&self, function: Offset) -> String {
        self.symbol(function)
            .map_or_else(|| format!("{}+{:#x}", self.name, function.0), |symbol| Name::of(symbol).qualified)
    }
}

impl PartialEq for Code {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Code {}

impl Hash for Code {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

/// By whatever tells one file from another.
#[derive(Default)]
pub struct Library(Mutex<FxHashMap<[u64; 4], Option<&'static Code>>>);

impl Library {
    pub fn get(
        &self,
        key: [u64; 4],
        name: String,
        open: impl FnOnce() -> Option<Module>,
    ) -> Option<&'static Code> {
        *lock(&self.0).entry(key).or_insert_with(|| {
            let (module, (table, layout, symbols)) = (Box::leak(Box::new(open()?)), Default::default());
            Some(Box::leak(Box::new(Code { name, module, table, layout, symbols })))
        })
    }
}
