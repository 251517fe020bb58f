//! A module's debug information, which is opened only when a rule needs it.

use std::cell::OnceCell;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use itt_debuginfo::{DebugInfo, FunctionScope, Search, mini_debug_info, separate_debug_file};
use itt_symbols::{Module, Offset};
use itt_types::{CxxLibrary, Function, Global, LookupError, NoDebugInfo, Target, Type, TypeSource};

pub struct Types {
    path: PathBuf,
    /// Keeps `path` valid when the module's own path leads elsewhere by now.
    _file: Option<File>,
    pub target: Target,
    info: OnceLock<Result<Option<DebugInfo>, LookupError>>,
}

impl Types {
    pub fn new(file: File, path: &Path, module: &Module) -> Self {
        let inode =
            |metadata: std::io::Result<std::fs::Metadata>| metadata.ok().map(|file| (file.dev(), file.ino()));
        let file = Some(file).filter(|file| inode(file.metadata()) != inode(path.metadata()));
        let path = file
            .as_ref()
            .map_or_else(|| path.to_owned(), |file| format!("/proc/self/fd/{}", file.as_raw_fd()).into());
        let uses_libcxx = module.needed().any(|library| library.starts_with("libc++.so"));
        let target = Target {
            cxx_library: if uses_libcxx { CxxLibrary::Llvm } else { CxxLibrary::Gnu },
            ..Target::default()
        };
        Self { path, _file: file, target, info: OnceLock::new() }
    }

    /// Gives a stripped module the names that were moved elsewhere.
    pub fn add_symbols(&self, module: &mut Module, may_download: bool) {
        if module.has_symbol_table() {
            return;
        }
        let search =
            if may_download { Search::from_environment() } else { Search::from_environment().offline() };
        let separate =
            separate_debug_file(&self.path, module.file(), &search).ok().flatten().map(Module::parse);
        if let Some(Ok(companion)) =
            separate.or_else(|| mini_debug_info(module.file()).ok().flatten().map(Module::parse))
        {
            module.add_companion(companion);
        }
    }

    pub fn at(&self, function: Offset) -> FunctionTypes<'_> {
        FunctionTypes { types: self, function, scope: OnceCell::new() }
    }
}

pub struct FunctionTypes<'a> {
    types: &'a Types,
    function: Offset,
    scope: OnceCell<FunctionScope<'a>>,
}

impl FunctionTypes<'_> {
    fn source(&self) -> Result<&dyn TypeSource, LookupError> {
        let open =
            || DebugInfo::open(&self.types.path, &Search::from_environment()).map_err(LookupError::from);
        Ok(match self.types.info.get_or_init(open).as_ref().map_err(Clone::clone)? {
            Some(info) => self.scope.get_or_init(|| info.at(self.function.0)),
            None => &NoDebugInfo,
        })
    }
}

impl TypeSource for FunctionTypes<'_> {
    fn function(&self) -> Result<Option<Function>, LookupError> {
        self.source()?.function()
    }

    fn global(&self, name: &str) -> Result<Option<Global>, LookupError> {
        self.source()?.global(name)
    }

    fn type_named(&self, name: &str) -> Result<Option<Type>, LookupError> {
        self.source()?.type_named(name)
    }

    fn complete(&self, ty: &Type) -> Result<Type, LookupError> {
        // A failure has been reported by whichever lookup needed the debug information.
        self.source().map_or_else(|_| Ok(ty.clone()), |source| source.complete(ty))
    }
}
