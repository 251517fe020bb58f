//! Hooks the modules that a process has just loaded.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use itt_abi::probes::Routine;
use itt_planner::{Plan, Request, Survey};
use itt_rules::RuleSet;
use itt_symbols::Offset;

use super::files::{Files, ModuleFile};
use super::matching::{self, Match};
use super::patch::Target;
use super::{Catalog, HookId};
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
    /// Its IFUNC resolvers may be called.
    pub is_relocated: bool,
    /// It is the loader, and calls this function after each change.
    pub loader_hook: Option<Address>,
}

pub struct Installer {
    pub(super) rules: Arc<RuleSet>,
    pub(super) files: Files,
    pub catalog: Catalog,
}

/// The work on one new module.
struct Job {
    file: Arc<ModuleFile>,
    bias: u64,
    request: Request,
    /// Beside `request.hooks`.
    hooks: Vec<(HookId, Match)>,
}

impl Job {
    fn plan(&self) -> Option<Arc<Plan>> {
        (self.request != Request::default()).then(|| self.file.plan(&self.request))
    }
}

impl Installer {
    pub fn new(rules: Arc<RuleSet>, catalog: Catalog) -> Self {
        Self { rules, files: Files::default(), catalog }
    }

    /// `table` is the address of the payload's routines.
    pub fn install(
        &self,
        conversation: &mut Conversation,
        table: Address,
        modules: &[Loaded],
    ) -> io::Result<()> {
        let mut maps = Maps::read(conversation.pid)?;
        let routines = conversation.run([Op::ReadWords(table, Routine::COUNT)])?;
        let routines = routines.try_into().map_err(|_| io::ErrorKind::InvalidData)?;
        let payload = maps.at(table).map(|mapping| mapping.inode);
        let open = |module: &Loaded| {
            // The vDSO has no file, and cannot be written.
            let mapping = maps
                .at(module.inside)
                .filter(|mapping| mapping.inode != 0 && Some(mapping.inode) != payload)?;
            let name = mapping.file_name();
            let opened = maps
                .open(mapping)
                .map_err(Into::into)
                .and_then(|file| self.files.get(&file, name.clone(), &self.rules));
            opened
                .inspect_err(|error| {
                    self.catalog.refuse(&name, ANY_FUNCTION, &format!("its file cannot be read: {error}"))
                })
                .ok()
        };
        let mut jobs = Vec::new();
        for (module, file) in
            modules.iter().filter(|module| module.is_new).filter_map(|module| Some((module, open(module)?)))
        {
            jobs.push(self.prepare(conversation, module, file)?);
        }
        let running = || modules.iter().filter(|module| !module.is_new).filter_map(open).collect();
        self.protect_readers(&mut jobs, running);

        for job in &jobs {
            let Some(plan) = job.plan() else { continue };
            self.announce(job, &plan);
            let mut target =
                Target { conversation, maps: &mut maps, module: &job.file.module, bias: job.bias };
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

    fn prepare(
        &self,
        conversation: &mut Conversation,
        loaded: &Loaded,
        file: Arc<ModuleFile>,
    ) -> io::Result<Job> {
        let mut job = Job { bias: loaded.bias, request: file.base_request.clone(), hooks: Vec::new(), file };
        let file = &job.file;
        let obstacle = match &file.module {
            module if module.is_go() => Some("it is Go code, whose stacks move"),
            module if module.relocates_code() => {
                Some("the loader writes into its code; it was built without -fPIC")
            }
            _ => None,
        };
        if let Some(reason) = obstacle {
            file.matches.iter().for_each(|found| self.catalog.refuse(&file.name, &found.symbol, &reason));
            job.request = Request::default();
            return Ok(job);
        }
        job.request.loader_hook =
            loaded.loader_hook.map(|address| Offset(address.0.wrapping_sub(loaded.bias)));
        for found in self.resolve_indirect(conversation, loaded, file)? {
            match self.catalog.id(file, &found) {
                Some(id) => {
                    job.request.hooks.push(itt_planner::Hook { entry: found.address, kind: id.kind() });
                    job.hooks.push((id, found));
                }
                None => self.catalog.refuse(
                    &file.name,
                    &found.symbol,
                    &format!("a recording has at most {} hooks", HookId::LIMIT),
                ),
            }
        }
        Ok(job)
    }

    /// The module's matches, with each IFUNC replaced by the code that it stands for.
    fn resolve_indirect(
        &self,
        conversation: &mut Conversation,
        loaded: &Loaded,
        file: &ModuleFile,
    ) -> io::Result<Vec<Match>> {
        let (indirect, direct): (Vec<_>, Vec<_>) = file.matches.iter().partition(|found| found.indirect);
        let targets: Vec<Vec<Offset>> = if indirect.is_empty() {
            Vec::new()
        } else if loaded.is_relocated {
            let calls =
                indirect.iter().map(|found| Op::Resolve(Address(loaded.bias.wrapping_add(found.address.0))));
            conversation
                .run(calls)?
                .into_iter()
                .map(|address| vec![Offset(address.wrapping_sub(loaded.bias))])
                .collect()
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
    fn protect_readers(&self, jobs: &mut [Job], running: impl FnOnce() -> Vec<Arc<ModuleFile>>) {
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
        for (job, plan) in jobs.iter_mut().zip(&plans).filter_map(|(job, plan)| Some((job, plan.as_ref()?))) {
            for (index, placed) in plan.hooks.iter().enumerate().rev() {
                let mut imports = placed.iter().flat_map(|placed| &placed.anchored_imports);
                if let Some(reader) = imports.find(|import| exposed.contains(&import.as_str())) {
                    job.request.hooks.remove(index);
                    let reason = format!("it ends in a jump to `{reader}`, which reads its return address");
                    self.catalog.refuse(&job.file.name, &job.hooks.remove(index).1.symbol, &reason);
                }
            }
        }
    }

    fn announce(&self, job: &Job, plan: &Plan) {
        for ((id, found), outcome) in job.hooks.iter().zip(&plan.hooks) {
            match outcome {
                Ok(placed) => self.catalog.announce(*id, found, placed.may_tail_call),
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
