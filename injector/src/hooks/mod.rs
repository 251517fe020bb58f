//! From rules to patches in a process: which functions match, what each one's probes are, and where the
//! trampolines go.

mod catalog;
pub mod coverage;
mod files;
mod install;
mod matching;
mod patch;
mod preview;
pub mod program;
mod types;

use std::sync::Arc;

use itt_abi::events::kind;
use itt_planner::Script;
use itt_rules::{Rule, RuleKind};
use itt_symbols::Role;

use program::Reader;

pub use catalog::Catalog;
pub use install::{Announcement, Installer, Loaded, obstacle};
pub use types::Types;

/// One function of one file, with the rules that apply to it. It is the same in every process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HookId(pub u32);

impl HookId {
    const LIMIT: u32 = (1 << kind::BITS) - kind::FIRST_HOOK;

    /// Entry, exit, and exit with return.
    const KINDS_WITH_SCRIPT: u32 = 3;

    pub fn kind(self) -> u32 {
        self.0 + kind::FIRST_HOOK
    }
}

pub struct Hook {
    pub id: HookId,
    pub identity: Identity,
    pub script: Option<Arc<Script>>,
    pub uses: Vec<(Use, Reader)>,
}

impl Hook {
    #[cfg(test)]
    pub fn for_first_rule(id: HookId, script: Option<Script>) -> Self {
        let identity = Identity { name: id.0.into(), file: 0, role: Role::Whole, exported: false };
        let usage = Use { rule: 0, part: Part::Call, name: "f".into() };
        Self { id, identity, script: script.map(Arc::new), uses: vec![(usage, Reader::default())] }
    }

    pub fn is_entry_only(&self) -> bool {
        self.uses.iter().all(|(_, reader)| reader.entry_only)
    }
}

fn has_expressions(rule: &Rule) -> bool {
    let has_numbers = matches!(rule.kind, RuleKind::Counter { .. } | RuleKind::Histogram { .. });
    has_numbers || rule.when.is_some() || rule.id.is_some() || !rule.captures.is_empty()
}

pub fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// What a rule wants with a function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Use {
    /// An index in the rule set.
    pub rule: usize,
    pub part: Part,
    /// For events, unless the rule gives one.
    pub name: String,
}

/// Which of a rule's selectors matched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Part {
    Call,
    Boundary,
    Begin,
    End,
    Within,
}

/// Tells when several hooked functions are one function to the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity {
    /// A hash of the name and parameters.
    name: u64,
    file: u32,
    role: Role,
    exported: bool,
}

impl Identity {
    /// The same for any two of which one can continue the other.
    pub fn short_name(self) -> u32 {
        self.name as u32
    }

    /// Whether a call of this function, made directly from `outer`, is the same call going on: in the part
    /// that a compiler split off, or in the library that an export forwards to.
    #[inline]
    pub fn continues(self, outer: Self) -> bool {
        self.name == outer.name
            && if self.file == outer.file { self.role > outer.role } else { self.exported && outer.exported }
    }
}
