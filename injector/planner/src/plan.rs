//! Turns a request into probes, choosing for each function the least intrusive way to see its return.

use itt_symbols::{Offset, ReturnSlot};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::listing::Flow;
use crate::reach::{Reach, TailCalls};
use crate::regions::Regions;
use crate::x86_64::sites::{self, Site};
use crate::x86_64::{decode, emit};
use crate::{Hook, Placed, Refusal, Request, Survey, Trampolines};

/// Finding every function that reads its return address means decoding the whole module, at about 50 MB a
/// second. In a larger one, only those that are reached by name are found.
const MAX_SEARCHED_CODE: usize = 16 << 20;

pub struct Plan {
    /// In the order of the request's hooks.
    pub hooks: Vec<Result<Placed, Refusal>>,
    /// The request's readers that would see an anchor in place of their caller.
    pub unprotected_readers: Vec<Offset>,
    /// How many of the loader hook, system calls and landings that were found have no room for a probe.
    pub unwatched_sites: usize,
    pub trampolines: Trampolines,
}

/// What runs as a function is entered.
#[derive(Clone, Default)]
pub(crate) struct EntryProbe {
    pub unanchor: bool,
    pub hook: Option<Hook>,
    pub mark: bool,
    pub anchor: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Condition {
    /// The exit ends other calls too, so it records only if a hooked function's entry has marked the caller.
    IfMarked,
    Always,
}

#[derive(Clone, Default)]
pub(crate) struct ExitProbe {
    /// For the hooks that have nothing of their own to do there.
    pub plain: Option<Condition>,
    pub scripts: Vec<(Hook, Condition)>,
}

/// Each by the address of the instruction that it belongs to.
#[derive(Default)]
pub(crate) struct Probes {
    pub entries: FxHashMap<Offset, EntryProbe>,
    pub exits: FxHashMap<Offset, ExitProbe>,
    /// Jumps to a function's entry that are turns of a loop, not calls.
    pub loops: FxHashSet<Offset>,
    pub sites: FxHashMap<Offset, Site>,
}

struct Planner<'s, 'a> {
    survey: &'s mut Survey<'a>,
    regions: Regions,
    probes: Probes,
    /// Some anchored call may go on to any function of this module.
    anchors_blindly: bool,
}

impl Survey<'_> {
    pub fn plan(&mut self, request: &Request) -> Plan {
        let sites = sites::find(self, request);
        // Every jump table must be known before any instruction is moved.
        let entries = request.hooks.iter().map(|hook| hook.entry).chain(request.readers.iter().copied());
        let reaches: Vec<_> = entries.map(|entry| self.reach(entry, TailCalls::Follow)).collect();
        let (regions, probes) = (Regions::default(), Probes::default());
        let mut planner = Planner { survey: self, regions, probes, anchors_blindly: false };

        let unwatched_sites = sites.into_iter().filter(|&(at, site)| !planner.watch(at, site)).count();
        // Entries go first: an exit can do without a probe, and so without the padding that it would use.
        let hooks = request.hooks.iter().zip(&reaches);
        let entries: Vec<_> =
            hooks.clone().map(|(hook, reach)| planner.cover_entry(hook.entry, reach)).collect();
        let hooks = hooks.zip(entries).map(|((hook, reach), at)| planner.hook(hook, at?, reach)).collect();
        let unprotected_readers =
            request.readers.iter().copied().filter(|&entry| !planner.protect(entry)).collect();
        if planner.anchors_blindly {
            planner.protect_all_readers();
        }
        let trampolines = emit::trampolines(planner.survey, &planner.regions, &planner.probes);
        Plan { hooks, unprotected_readers, unwatched_sites, trampolines }
    }
}

impl Planner<'_, '_> {
    fn watch(&mut self, at: Offset, site: Site) -> bool {
        let is_entry = matches!(site, Site::Lookup(_));
        let covered = self.regions.cover_all(self.survey, &[at], is_entry.then_some(at));
        self.probes.sites.extend(covered.then_some((at, site)));
        covered
    }

    /// Returns the instruction that takes the entry's probe.
    fn cover_entry(&mut self, entry: Offset, reach: &Reach) -> Result<Offset, Refusal> {
        let (listing, index) = self.survey.locate(entry).ok_or(Refusal::NotCode)?;
        if listing.instructions[index].return_slot != ReturnSlot::ON_TOP {
            return Err(Refusal::NotCalled);
        }
        let at = decode::after_branch_marker(self.survey.code, entry);
        if listing.labels.iter().any(|label| (entry..=at).contains(label)) {
            return Err(Refusal::LoopsToEntry);
        }
        if !self.regions.cover_all(self.survey, &[at], Some(at)) {
            return Err(Refusal::NoRoom);
        }
        let sources = listing.jumps_to(entry).chain(listing.jumps_to(at)).filter(|&source| source >= index);
        let mut loops: Vec<_> = sources.map(|source| listing.instructions[source].at).collect();
        loops.extend(&reach.cold_loops);
        if !self.regions.cover_all(self.survey, &loops, None) {
            return Err(Refusal::LoopsToEntry);
        }
        self.probes.loops.extend(loops);
        Ok(at)
    }

    fn hook(&mut self, hook: &Hook, at: Offset, reach: &Reach) -> Result<Placed, Refusal> {
        if hook.script.as_ref().is_some_and(|script| !script.fits()) {
            return Err(Refusal::TooManyValues);
        }
        if hook.entry_only {
            self.probes.entries.entry(at).or_default().hook = Some(hook.clone());
            return Ok(Placed { may_tail_call: false, anchored: false, anchored_imports: Vec::new() });
        }
        if reach.pops_arguments {
            return Err(Refusal::PopsArguments);
        }
        let mut mark = self.probe_exits(reach, Some(hook));
        let follows = mark.is_some();
        if !follows && !reach.reads_return_address {
            let own = self.survey.reach(hook.entry, TailCalls::Leave);
            mark = self.probe_exits(&own, Some(hook));
        }
        if mark.is_none() && reach.reads_return_address {
            return Err(Refusal::ReadsReturnAddress);
        }
        self.anchors_blindly |= mark.is_none() && reach.leaves_blindly;
        let probe = EntryProbe {
            unanchor: reach.reads_return_address,
            hook: Some(hook.clone()),
            // A context switch returns through whichever function switches back.
            mark: mark == Some(true) || reach.reads_return_address,
            anchor: mark.is_none(),
        };
        self.probes.entries.insert(at, probe);
        let imports = reach.import_slots.iter().filter_map(|&slot| self.survey.code.import_at(slot));
        Ok(Placed {
            may_tail_call: reach.may_tail_call,
            anchored: !follows || reach.leaves_blindly || !reach.import_slots.is_empty(),
            anchored_imports: imports.map(str::to_owned).collect(),
        })
    }

    /// Returns whether some exit depends on a mark, or nothing if they cannot all be probed.
    fn probe_exits(&mut self, reach: &Reach, hook: Option<&Hook>) -> Option<bool> {
        let mut places: Vec<_> = reach.exits.iter().map(|exit| exit.at).collect();
        places.sort_unstable();
        if reach.incomplete || reach.pops_arguments || !self.regions.cover_all(self.survey, &places, None) {
            return None;
        }
        self.anchors_blindly |= reach.leaves_blindly && hook.is_some();
        for exit in &reach.exits {
            let condition = if exit.own && hook.is_some() { Condition::Always } else { Condition::IfMarked };
            let probe = self.probes.exits.entry(exit.at).or_default();
            match hook.filter(|hook| hook.has_exit_script()) {
                Some(hook) => probe.scripts.push((hook.clone(), condition)),
                None => probe.plain = probe.plain.max(Some(condition)),
            }
        }
        Some(reach.exits.iter().any(|exit| !exit.own))
    }

    /// Lets a function see its real caller even if an anchored call jumps to it.
    fn protect(&mut self, entry: Offset) -> bool {
        let reach = self.survey.reach(entry, TailCalls::Follow);
        let Ok(at) = self.cover_entry(entry, &reach) else { return false };
        let protected = self.probe_exits(&reach, None).is_some();
        self.probes.entries.entry(at).or_default().unanchor |= protected;
        protected
    }

    fn protect_all_readers(&mut self) {
        let units = self.survey.code.units();
        if units.iter().map(|unit| unit.limit - unit.start).sum::<usize>() > MAX_SEARCHED_CODE {
            return;
        }
        for unit in 0..units.len() {
            let listing = self.survey.listing(unit);
            let reads = listing.instructions.iter().any(|instruction| instruction.reads_return_address);
            let returns = listing.instructions.iter().any(|instruction| instruction.flow == Flow::Return);
            if reads && returns && !listing.is_fragment() && !listing.switches_stack {
                self.protect(listing.unit.start);
            }
        }
    }
}
