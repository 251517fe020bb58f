//! Hooks the modules that a process has just loaded.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use itt_abi::PAGE_SIZE;
use itt_abi::probes::Routine;
use itt_planner::{Placed, Plan, Request, Survey};
use itt_rules::RuleSet;
use itt_symbols::Offset;

use super::files::{Files, ModuleFile};
use super::matching::{self, Match};
use super::patch::Target;
use super::{Catalog, Hook};
use crate::linux::conversation::{Conversation, Op};
use crate::linux::maps::{Address, Maps};

/// Stands for a function in a refusal that concerns a whole module.
const ANY_FUNCTION: &str = "*";

/// A module, as the payload reports it.
#[derive(Clone, Copy)]
pub struct Loaded {
    pub bias: u64,
    pub inside: Address,
    pub is_new: bool,
}

/// The modules of a process, and the state that it is in.
#[derive(Default)]
pub struct Announcement {
    /// The address of the payload's table of routines.
    pub routines: Address,
    pub modules: Vec<Loaded>,
    /// The function that the loader calls after each change, if it is to be hooked now.
    pub loader_hook: Option<Address>,
    /// IFUNC resolvers may be called.
    pub relocated: bool,
    /// The debugger holds the process, and the loader does not know of the payload.
    pub stopped: bool,
}

pub struct Installer {
    pub(super) rules: Arc<RuleSet>,
    pub(super) files: Files,
    pub catalog: Catalog,
}

/// Calls IFUNC resolvers in the process.
pub(super) type Resolve<'a> = dyn FnMut(Vec<Address>) -> io::Result<Vec<u64>> + 'a;

/// The work on one new module.
pub(super) struct Job {
    pub file: Arc<ModuleFile>,
    bias: u64,
    request: Request,
    /// Beside `request.hooks`.
    pub hooks: Vec<(Arc<Hook>, Match)>,
}

impl Job {
    pub fn plan(&self) -> Option<Arc<Plan>> {
        (self.request != Request::default()).then(|| self.file.plan(&self.request))
    }
}

impl Installer {
    pub fn new(rules: Arc<RuleSet>, catalog: Catalog) -> Self {
        Self { rules, files: Files::default(), catalog }
    }

    pub fn install(&self, conversation: &mut Conversation, announcement: &Announcement) -> io::Result<()> {
        let mut maps = Maps::read(conversation.pid)?;
        let routines = conversation.run([Op::ReadWords(announcement.routines, Routine::COUNT)])?;
        let routines = routines.try_into().map_err(|_| io::ErrorKind::InvalidData)?;
        let jobs = self.plan(&maps, announcement, &mut |resolvers| {
            conversation.run(resolvers.into_iter().map(Op::Resolve))
        })?;
        for job in &jobs {
            let Some(plan) = job.plan() else { continue };
            self.announce(job, &plan);
            let mut target = Target {
                conversation,
                maps: &mut maps,
                module: &job.file.module,
                bias: job.bias,
                stopped: announcement.stopped,
            };
            if let Err(error) = target.patch(&plan.trampolines, &routines) {
                if error.is_process_gone() {
                    break;
                }
                job.hooks
                    .iter()
                    .for_each(|(_, found)| self.catalog.refuse(&job.file.name, &found.symbol, &error));
                if job.request.system_calls || job.request.loader_hook.is_some() {
                    self.catalog.refuse(&job.file.name, ANY_FUNCTION, &error);
                }
            }
        }
        Ok(())
    }

    /// Does the slow part of attaching to a process while it still runs.
    pub fn rehearse(&self, maps: &Maps) {
        let mut announcement = Announcement { stopped: true, ..Announcement::default() };
        for mapping in maps.iter().filter(|mapping| mapping.executable) {
            let Some(Ok(file)) = self.open(maps, mapping.range.start) else { continue };
            let first_page =
                file.module.code_segments().next().unwrap_or_default().start.0 & !(PAGE_SIZE as u64 - 1);
            let bias = mapping.range.start.0.wrapping_sub(first_page);
            let hook = file
                .module
                .function("_dl_debug_state")
                .map(|function| Address(bias.wrapping_add(function.address.0)));
            announcement.loader_hook = announcement.loader_hook.or(hook);
            announcement.modules.push(Loaded { bias, inside: mapping.range.start, is_new: true });
        }
        let _ = self.plan(maps, &announcement, &mut |_| Ok(Vec::new()));
    }

    /// Nothing for the payload, or for the vDSO, which has no file and cannot be written.
    fn open(
        &self,
        maps: &Maps,
        inside: Address,
    ) -> Option<Result<Arc<ModuleFile>, (String, itt_symbols::Error)>> {
        let mapping = maps.at(inside).filter(|mapping| mapping.inode != 0)?;
        let name = Some(mapping.file_name()).filter(|name| !name.starts_with("memfd:itt-inject"))?;
        let opened = maps.open(mapping).map_err(Into::into);
        Some(
            opened
                .and_then(|file| self.files.get(file, &mapping.path, &self.rules))
                .map_err(|error| (name, error)),
        )
    }

    fn plan(&self, maps: &Maps, announcement: &Announcement, resolve: &mut Resolve) -> io::Result<Vec<Job>> {
        let mut jobs = Vec::new();
        for module in announcement.modules.iter().filter(|module| module.is_new) {
            match self.open(maps, module.inside) {
                Some(Ok(file)) => jobs.push(self.prepare(announcement, module.bias, file, resolve)?),
                Some(Err((name, error))) => {
                    self.catalog.refuse(&name, ANY_FUNCTION, &format!("its file cannot be read: {error}"))
                }
                None => {}
            }
        }
        let running = announcement.modules.iter().filter(|module| !module.is_new);
        self.protect_readers(&mut jobs, || {
            running.filter_map(|module| self.open(maps, module.inside)?.ok()).collect()
        });
        if announcement.stopped && jobs.iter().all(|job| job.request.lookups.is_empty()) {
            let reason = "it ends in a jump that exceptions could not cross, since the C library's symbols are missing";
            // Only a static program can be known to have no unwinder.
            for job in jobs
                .iter_mut()
                .filter(|job| !job.file.module.is_static() || job.file.module.may_hold_unwinder())
            {
                self.refuse_where(job, |placed| placed.anchored.then(|| reason.into()));
            }
        }
        Ok(jobs)
    }

    fn refuse_where(&self, job: &mut Job, objection: impl Fn(&Placed) -> Option<String>) {
        let Some(plan) = job.plan() else { return };
        for (index, placed) in plan.hooks.iter().enumerate().rev() {
            if let Some(reason) = placed.as_ref().ok().and_then(&objection) {
                job.request.hooks.remove(index);
                self.catalog.refuse(&job.file.name, &job.hooks.remove(index).1.symbol, &reason);
            }
        }
    }

    pub(super) fn prepare(
        &self,
        announcement: &Announcement,
        bias: u64,
        file: Arc<ModuleFile>,
        resolve: &mut Resolve,
    ) -> io::Result<Job> {
        let mut job = Job { bias, request: file.base_request.clone(), hooks: Vec::new(), file };
        let file = &job.file;
        if let Some(reason) = obstacle(&file.module) {
            file.matches.iter().for_each(|found| self.catalog.refuse(&file.name, &found.symbol, &reason));
            job.request = Request::default();
            return Ok(job);
        }
        let loader_hook = announcement.loader_hook.map(|address| Offset(address.0.wrapping_sub(bias)));
        job.request.loader_hook = loader_hook.filter(|hook| file.module.extent().contains(hook));
        job.request.lookups = if announcement.stopped { file.lookups() } else { Vec::new() };
        for found in self.resolve_indirect(file, bias, announcement.relocated.then_some(resolve))? {
            if let Some(obstacle) = &found.obstacle {
                self.catalog.refuse(&file.name, &found.symbol, obstacle);
            } else if let Some(hook) = self.catalog.hook(&self.rules, file, &found) {
                let (kind, entry_only, script) = (hook.id.kind(), hook.is_entry_only(), hook.script.clone());
                job.request.hooks.push(itt_planner::Hook { entry: found.address, kind, entry_only, script });
                job.hooks.push((hook, found));
            }
        }
        Ok(job)
    }

    /// The module's matches, with each IFUNC replaced by the code that it stands for.
    fn resolve_indirect(
        &self,
        file: &ModuleFile,
        bias: u64,
        resolve: Option<&mut Resolve>,
    ) -> io::Result<Vec<Match>> {
        let (indirect, direct): (Vec<_>, Vec<_>) = file.matches.iter().partition(|found| found.indirect);
        let targets: Vec<Vec<Offset>> = if indirect.is_empty() {
            Vec::new()
        } else if let Some(resolve) = resolve {
            let resolvers =
                indirect.iter().map(|found| Address(bias.wrapping_add(found.address.0))).collect();
            resolve(resolvers)?.into_iter().map(|address| vec![Offset(address.wrapping_sub(bias))]).collect()
        } else {
            // The resolver cannot run yet, so every function that it might choose is hooked.
            let layout = file.module.layout();
            let mut survey = Survey::new(&layout);
            indirect.iter().map(|found| survey.resolver_candidates(found.address)).collect()
        };
        let mut matches = BTreeMap::new();
        for (found, mut targets) in indirect.into_iter().zip(targets) {
            targets.retain(|target| file.module.code_segments().any(|code| code.contains(target)));
            if targets.is_empty() {
                self.catalog.refuse(
                    &file.name,
                    &found.symbol,
                    &"it is an IFUNC that stands for code outside this module, such as the kernel's",
                );
            }
            for address in targets {
                matching::merge(&mut matches, Match { address, indirect: false, ..found.clone() });
            }
        }
        direct.into_iter().for_each(|found| matching::merge(&mut matches, found.clone()));
        Ok(matches.into_values().collect())
    }

    /// A hooked function may end in another module's function that reads its return address. That one is
    /// then probed too, so that it sees the real address; or the hook is refused.
    pub(super) fn protect_readers(&self, jobs: &mut [Job], running: impl FnOnce() -> Vec<Arc<ModuleFile>>) {
        let plans: Vec<_> = jobs.iter().map(Job::plan).collect();
        let placed = plans.iter().flatten().flat_map(|plan| plan.hooks.iter().flatten());
        let mut names: Vec<_> =
            placed.flat_map(|placed| &placed.anchored_imports).map(String::as_str).collect();
        names.sort_unstable();
        names.dedup();
        if names.is_empty() {
            return;
        }
        let mut exposed: Vec<_> =
            running().iter().flat_map(|file| file.readers_among(&names)).map(|(name, _)| name).collect();
        for job in jobs.iter_mut() {
            let readers = job.file.readers_among(&names);
            job.request.readers.extend(readers.iter().map(|&(_, address)| address));
            let Some(plan) = job.plan() else { continue };
            exposed.extend(
                readers
                    .iter()
                    .filter(|(_, address)| plan.unprotected_readers.contains(address))
                    .map(|&(name, _)| name),
            );
        }
        for job in jobs {
            self.refuse_where(job, |placed| {
                let reader =
                    placed.anchored_imports.iter().find(|import| exposed.contains(&import.as_str()))?;
                Some(format!("it ends in a jump to `{reader}`, which reads its return address"))
            });
        }
    }

    pub(super) fn announce(&self, job: &Job, plan: &Plan) {
        for ((hook, found), outcome) in job.hooks.iter().zip(&plan.hooks) {
            match outcome {
                Ok(placed) => self.catalog.announce(hook, found, placed.may_tail_call),
                Err(refusal) => self.catalog.refuse(&job.file.name, &found.symbol, refusal),
            }
        }
        if plan.unwatched_sites > 0 {
            let reason =
                "there is no room to watch all its unwinding and system calls, so some may be missed";
            self.catalog.refuse(&job.file.name, ANY_FUNCTION, &reason);
        }
    }
}

/// Why none of the module's functions can be hooked, if that is so.
pub fn obstacle(module: &itt_symbols::Module) -> Option<&'static str> {
    match module {
        module if module.is_go() => Some("it is Go code, whose stacks move"),
        module if module.has_writable_code() => Some("its code is writable, so the program may change it"),
        module if module.relocates_code() => {
            Some("the loader writes into its code; it was built without -fPIC")
        }
        _ => None,
    }
}
