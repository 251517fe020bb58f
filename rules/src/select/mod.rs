//! Choosing functions by name and module.

mod canonical;
mod hint;
mod module;
mod pattern;
mod tokens;

use std::cell::OnceCell;

pub(crate) use module::ModulePattern;
pub(crate) use pattern::FunctionPattern;

/// The names of one function.
#[derive(Clone, Copy, Debug)]
pub struct FunctionName<'a> {
    /// The ELF symbol, without its `@VERSION`.
    pub symbol: &'a str,
    /// The demangled name, without parameters, return type, Rust hash or clone suffix.
    pub qualified: &'a str,
    /// For C++, the parameters and qualifiers: `(char const*, int) const`.
    pub parameters: Option<&'a str>,
}

/// A function in a stripped module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Offset {
    /// The address in the module's own address space, as a disassembler shows it.
    pub address: u64,
    /// The only build in which that address is right.
    pub build_id: Vec<u8>,
}

/// The functions that a rule applies to: either patterns or an offset.
#[derive(Clone, Debug, Default)]
pub struct Selector {
    pub(crate) functions: Vec<FunctionPattern>,
    pub(crate) exclude: Vec<FunctionPattern>,
    pub(crate) modules: Vec<ModulePattern>,
    pub(crate) offset: Option<Box<Offset>>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum PatternError {
    #[error("a pattern is at most {} bytes long", crate::limits::PATTERN_BYTES)]
    TooLong,
    #[error("the brackets of this name are not balanced")]
    Unbalanced,
    #[error("this pattern has no name")]
    Nameless,
    #[error("this glob is malformed: {0}")]
    Glob(&'static str),
    #[error("a module is a file name, soname or glob, without folders")]
    Folder,
}

impl Selector {
    /// The function patterns as written. There are none with an [`Selector::offset`].
    pub fn patterns(&self) -> impl ExactSizeIterator<Item = &str> {
        self.functions.iter().map(FunctionPattern::text)
    }

    /// The module patterns as written. With none, every module is searched.
    pub fn modules(&self) -> impl ExactSizeIterator<Item = &str> {
        self.modules.iter().map(ModulePattern::text)
    }

    pub fn offset(&self) -> Option<&Offset> {
        self.offset.as_deref()
    }

    /// `file_name` has no folders in it.
    pub fn matches_module(&self, file_name: &str, soname: Option<&str>) -> bool {
        let matches = |name| self.modules.iter().any(|module| module.matches(name));
        self.modules.is_empty() || matches(file_name) || soname.is_some_and(matches)
    }

    /// The index of the first pattern that matches, unless the function is excluded.
    pub fn matches(&self, function: &FunctionName<'_>) -> Option<usize> {
        let spellings = OnceCell::new();
        let matches = |pattern: &FunctionPattern| pattern.matches(function, &spellings);
        self.functions.iter().position(matches).filter(|_| !self.exclude.iter().any(matches))
    }

    /// The index of every pattern that matches, whatever `exclude` says. Patterns may overlap, so only
    /// one that never turns up here has matched nothing.
    pub fn matching_patterns(&self, function: &FunctionName<'_>) -> impl Iterator<Item = usize> {
        let spellings = OnceCell::new();
        (0..self.functions.len()).filter(move |&index| self.functions[index].matches(function, &spellings))
    }

    /// Substrings of which every matching symbol, mangled or not, contains at least one. Symbols without
    /// any need no demangling. `None` when some pattern promises nothing.
    pub fn literal_hints(&self) -> Option<Vec<&str>> {
        self.functions.iter().map(FunctionPattern::hint).collect()
    }
}

/// Compiles a shell-style glob, in which `**` means no more than `*`.
fn compile_glob(text: &str) -> Result<glob::Pattern, PatternError> {
    let mut characters: Vec<char> = text.replace("[^", "[!").chars().collect();
    characters.dedup_by(|a, b| *a == '*' && *b == '*');
    glob::Pattern::new(&String::from_iter(characters)).map_err(|error| PatternError::Glob(error.msg))
}
