//! Makes and numbers the hooks of a recording, and keeps the recorder told of them and of what was refused.

use std::sync::{Arc, Mutex};

use crossbeam_channel::Sender;
use itt_planner::Script;
use itt_rules::{BoundRule, Diagnostics, FunctionName, RuleKind, RuleSet, Site, bind};
use itt_symbols::{Name, Offset};
use itt_trace::Gap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::files::ModuleFile;
use super::matching::{Match, PatternId};
use super::program::{self, Binding};
use super::{Hook, HookId, Part, Use};
use crate::record::round::Notice;
use crate::sync::lock;

pub struct Catalog {
    notices: Sender<Notice>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    hooks: FxHashMap<(u32, Offset, Vec<Use>), Option<Arc<Hook>>>,
    next_id: u32,
    /// The patterns behind each hook that has been placed.
    placed: FxHashMap<HookId, Vec<PatternId>>,
    refused: FxHashSet<(String, String)>,
    mistakes: Diagnostics,
}

impl Catalog {
    pub fn new(notices: Sender<Notice>) -> Self {
        Self { notices, state: Mutex::default() }
    }

    pub fn notify(&self, notice: Notice) {
        // After the recording has ended, nobody listens.
        let _ = self.notices.send(notice);
    }

    /// Nothing if no rule can be applied to the function, which has been reported.
    pub(super) fn hook(&self, rules: &RuleSet, file: &ModuleFile, found: &Match) -> Option<Arc<Hook>> {
        let key = (file.id, found.address, found.uses.clone());
        if let Some(known) = lock(&self.state).hooks.get(&key) {
            return known.clone();
        }
        // The order in which they nest: what happens during a call happens inside its frames and tasks.
        let depth = |usage: &&Use| match (usage.part, &rules.rules[usage.rule].kind) {
            (Part::Within, _) => (0, usage.rule),
            (_, RuleKind::Frame { .. }) => (1, usage.rule),
            (_, RuleKind::Task { .. }) => (2, usage.rule),
            _ => (3, usage.rule),
        };
        let mut ordered: Vec<_> = found.uses.iter().collect();
        ordered.sort_by_key(depth);
        let bound = ordered
            .into_iter()
            .filter_map(|usage| Some((usage.clone(), self.bind(rules, file, found, usage)?)));
        let (uses, bindings): (Vec<_>, Vec<_>) = bound.unzip();
        let (script, readers) = program::compile(bindings, found.address);
        let script = Some(script).filter(|script| *script != Script::default()).map(Arc::new);

        let mut state = lock(&self.state);
        let id = HookId(state.next_id);
        state.next_id += if script.is_some() { HookId::KINDS_WITH_SCRIPT } else { 1 };
        let fits = state.next_id <= HookId::LIMIT;
        let uses: Vec<_> = uses.into_iter().zip(readers).collect();
        let hook =
            (fits && !uses.is_empty()).then(|| Arc::new(Hook { id, identity: found.identity, script, uses }));
        let hook = state.hooks.entry(key).or_insert(hook).clone();
        drop(state);
        if !fits {
            self.refuse(
                &file.name,
                &found.symbol,
                &format!("a recording has at most {} hooks", HookId::LIMIT),
            );
        }
        hook
    }

    fn bind<'a>(
        &self,
        rules: &'a RuleSet,
        file: &ModuleFile,
        found: &Match,
        usage: &Use,
    ) -> Option<Binding<'a>> {
        let (rule, part) = (&rules.rules[usage.rule], usage.part);
        if part == Part::Within || !super::has_expressions(rule) {
            return Some(Binding { index: usage.rule, rule, part, bound: BoundRule::default() });
        }
        let Name { qualified, parameters } = Name::of(&found.symbol);
        let name =
            FunctionName { symbol: &found.symbol, qualified: &qualified, parameters: parameters.as_deref() };
        let site = Site {
            name,
            is_end: part == Part::End,
            debug_info: &file.types.at(found.address),
            target: file.types.target,
        };
        let refuse = |mistakes: Diagnostics| {
            let first = mistakes.as_slice().first().map_or("", |mistake| mistake.message());
            self.refuse(
                &file.name,
                &found.symbol,
                &format!("the rule at {} does not fit it: {first}", rule.origin),
            );
            lock(&self.state).mistakes.absorb(mistakes, &format!("`{}` of {}", found.symbol, file.name));
        };
        Some(Binding { index: usage.rule, rule, part, bound: bind(rules, rule, site).map_err(refuse).ok()? })
    }

    /// The mistakes in rules that have come to light since the last call.
    pub fn take_mistakes(&self) -> Result<(), Diagnostics> {
        Some(std::mem::take(&mut lock(&self.state).mistakes))
            .filter(|mistakes| !mistakes.as_slice().is_empty())
            .map_or(Ok(()), Err)
    }

    /// Must come before the hook is written into any process.
    pub(super) fn announce(&self, hook: &Arc<Hook>, found: &Match, may_tail_call: bool) {
        lock(&self.state).placed.entry(hook.id).or_insert_with(|| {
            self.notify(Notice::Hook { hook: hook.clone(), may_tail_call });
            found.patterns.clone()
        });
    }

    pub(super) fn refuse(&self, module: &str, function: &str, reason: &dyn std::fmt::Display) {
        let (module, function) = (module.to_owned(), function.to_owned());
        if lock(&self.state).refused.insert((module.clone(), function.clone())) {
            self.notify(Notice::Gap(Gap::Refused { function, module, reason: reason.to_string() }));
        }
    }

    /// The patterns behind these hooks, or behind all that were placed.
    pub(super) fn patterns(&self, hooks: Option<&[HookId]>) -> FxHashSet<PatternId> {
        let placed = &lock(&self.state).placed;
        match hooks {
            Some(hooks) => hooks.iter().filter_map(|id| placed.get(id)).flatten().copied().collect(),
            None => placed.values().flatten().copied().collect(),
        }
    }
}
