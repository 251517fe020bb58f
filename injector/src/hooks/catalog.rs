//! Numbers the hooks of a recording, and keeps the recorder told of them and of what was refused.

use std::sync::Mutex;

use crossbeam_channel::Sender;
use itt_symbols::Offset;
use itt_trace::Gap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::files::ModuleFile;
use super::matching::{Match, PatternId};
use super::{Hook, HookId, Use};
use crate::record::round::Notice;
use crate::sync::lock;

pub struct Catalog {
    notices: Sender<Notice>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    ids: FxHashMap<(u32, Offset, Vec<Use>), HookId>,
    /// The patterns behind each hook that has been placed.
    placed: FxHashMap<HookId, Vec<PatternId>>,
    refused: FxHashSet<(String, String)>,
}

impl Catalog {
    pub fn new(notices: Sender<Notice>) -> Self {
        Self { notices, state: Mutex::default() }
    }

    pub fn notify(&self, notice: Notice) {
        // After the recording has ended, nobody listens.
        let _ = self.notices.send(notice);
    }

    pub(super) fn id(&self, file: &ModuleFile, found: &Match) -> Option<HookId> {
        let ids = &mut lock(&self.state).ids;
        let next = HookId(ids.len() as u32);
        Some(*ids.entry((file.id, found.address, found.uses.clone())).or_insert(next))
            .filter(|id| id.0 < HookId::LIMIT)
    }

    /// Must come before the hook is written into any process.
    pub(super) fn announce(&self, id: HookId, found: &Match, may_tail_call: bool) {
        lock(&self.state).placed.entry(id).or_insert_with(|| {
            self.notify(Notice::Hook(Hook {
                id,
                identity: found.identity,
                may_tail_call,
                uses: found.uses.clone(),
            }));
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
