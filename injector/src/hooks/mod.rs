//! From rules to patches in a process: which functions match, what each one's probes are, and where the
//! trampolines go.

mod catalog;
pub mod coverage;
mod files;
mod install;
mod matching;
mod patch;

use itt_abi::events::kind;
use itt_symbols::Role;

pub use catalog::Catalog;
pub use install::{Announcement, Installer, Loaded};

/// One function of one file, with the rules that apply to it. It is the same in every process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HookId(pub u32);

impl HookId {
    const LIMIT: u32 = (1 << kind::BITS) - kind::FIRST_HOOK;

    fn kind(self) -> u32 {
        self.0 + kind::FIRST_HOOK
    }
}

#[derive(Clone)]
pub struct Hook {
    pub id: HookId,
    pub identity: Identity,
    pub may_tail_call: bool,
    pub uses: Vec<Use>,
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
    /// Whether a call of this function, made directly from `outer`, is the same call going on: in the part
    /// that a compiler split off, or in the library that an export forwards to.
    #[inline]
    pub fn continues(self, outer: Self) -> bool {
        self.name == outer.name
            && if self.file == outer.file { self.role > outer.role } else { self.exported && outer.exported }
    }
}
