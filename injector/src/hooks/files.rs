//! The module files that traced processes have loaded. Each is read, matched and planned once.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use itt_abi::probes::Routine;
use itt_planner::{Plan, Request, Survey};
use itt_rules::{RuleKind, RuleSet};
use itt_symbols::{Module, Offset};
use rustc_hash::FxHashMap;

use super::has_expressions;
use super::matching::{self, Match};
use super::types::Types;
use crate::linux::process::file_name;
use crate::sync::lock;

/// The C library's functions that act on who called them. Its others do not mind an anchor.
const LIBC_READERS: [&str; 7] =
    ["dlopen", "dlmopen", "dlsym", "dlvsym", "dl_iterate_phdr", "backtrace", "setcontext"];
/// Until glibc 2.34, parts of it were separate libraries.
const LIBC_NAMES: [&str; 3] = ["libc.so", "libpthread.so", "libdl.so"];

pub struct ModuleFile {
    pub id: u32,
    pub name: String,
    pub module: Module,
    pub types: Types,
    pub matches: Vec<Match>,
    /// What the payload needs whatever the rules say.
    pub base_request: Request,
    plans: Mutex<FxHashMap<Request, Arc<Plan>>>,
    readers: Mutex<FxHashMap<String, Vec<Offset>>>,
}

impl ModuleFile {
    fn new(id: u32, file: File, path: &Path, rules: &RuleSet) -> Result<Self, itt_symbols::Error> {
        let (name, mut module) = (file_name(path), Module::open(&file)?);
        let types = Types::new(file, path, &module);
        // A server is asked only about the program, and about modules that a rule singles out.
        let singled_out = matching::searching(rules, &module, &name)
            .map(|(.., selector)| selector.modules().len() > 0)
            .max();
        if let Some(singled_out) = singled_out {
            let may_download = singled_out || module.soname().is_none();
            types.add_symbols(&mut module, may_download);
        }
        let is_libc = module.is_static()
            || module.is_musl()
            || module.soname().is_some_and(|soname| LIBC_NAMES.iter().any(|name| soname.starts_with(name)));
        let mut base_request =
            Request { landings: is_libc || module.may_hold_unwinder(), ..Request::default() };
        if is_libc {
            base_request.system_calls = true;
            base_request.signal_masks = rules
                .rules
                .iter()
                .any(|rule| has_expressions(rule) || matches!(rule.kind, RuleKind::Task { stack: true, .. }));
            base_request.system_call_wrapper = address_of(&module, "syscall");
            base_request.readers =
                LIBC_READERS.into_iter().filter_map(|name| address_of(&module, name)).collect();
        }
        let matches = matching::find(rules, &module, &name, id);
        Ok(Self {
            id,
            name,
            module,
            types,
            matches,
            base_request,
            plans: Mutex::default(),
            readers: Mutex::default(),
        })
    }

    /// The functions through which unwinders look for modules.
    pub fn lookups(&self) -> Vec<(Offset, Routine)> {
        let lookups =
            [("_dl_find_object", Routine::FindObject), ("dl_iterate_phdr", Routine::IterateModules)];
        let is_system = self.base_request.system_calls
            || self.module.soname().is_some_and(|name| name.starts_with("ld-linux"));
        lookups
            .into_iter()
            .filter(|_| is_system)
            .filter_map(|(name, routine)| Some((address_of(&self.module, name)?, routine)))
            .collect()
    }

    pub fn plan(&self, request: &Request) -> Arc<Plan> {
        let mut plans = lock(&self.plans);
        if let Some(plan) = plans.get(request) {
            return plan.clone();
        }
        let plan = Arc::new(Survey::new(&self.module.layout()).plan(request));
        plans.insert(request.clone(), plan.clone());
        plan
    }

    /// The functions that it exports under these names, and that read their return address.
    pub fn readers_among<'a>(&self, names: &[&'a str]) -> Vec<(&'a str, Offset)> {
        if self.base_request.system_calls {
            return Vec::new();
        }
        let mut known = lock(&self.readers);
        let mut new: FxHashMap<_, _> =
            names.iter().filter(|&&name| !known.contains_key(name)).map(|&name| (name, Vec::new())).collect();
        let exports = self.module.functions().take_while(|function| function.exported && !new.is_empty());
        let defined: Vec<_> =
            exports.filter(|function| !function.indirect && new.contains_key(function.symbol)).collect();
        if !defined.is_empty() {
            let layout = self.module.layout();
            let mut survey = Survey::new(&layout);
            for function in
                defined.into_iter().filter(|function| survey.reads_return_address(function.address))
            {
                new.entry(function.symbol).or_default().push(function.address);
            }
        }
        known.extend(new.into_iter().map(|(name, readers)| (name.to_owned(), readers)));
        names.iter().flat_map(|&name| known[name].iter().map(move |&address| (name, address))).collect()
    }
}

fn address_of(module: &Module, name: &str) -> Option<Offset> {
    // A static program exports nothing.
    let found = if module.is_static() {
        module.functions().find(|function| function.symbol == name)
    } else {
        module.function(name)
    };
    found.map(|function| function.address)
}

#[derive(Default)]
pub struct Files {
    /// By device, inode and time of change.
    files: Mutex<FxHashMap<[u64; 4], Arc<ModuleFile>>>,
}

impl Files {
    pub fn get(
        &self,
        file: File,
        path: &Path,
        rules: &RuleSet,
    ) -> Result<Arc<ModuleFile>, itt_symbols::Error> {
        let metadata = file.metadata()?;
        let key = [metadata.dev(), metadata.ino(), metadata.mtime() as u64, metadata.mtime_nsec() as u64];
        let mut files = lock(&self.files);
        if let Some(known) = files.get(&key) {
            return Ok(known.clone());
        }
        let new = Arc::new(ModuleFile::new(files.len() as u32, file, path, rules)?);
        files.insert(key, new.clone());
        Ok(new)
    }

    pub fn all(&self) -> Vec<Arc<ModuleFile>> {
        lock(&self.files).values().cloned().collect()
    }
}
