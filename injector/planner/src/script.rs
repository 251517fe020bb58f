//! What a hook computes at a call's entry and exit, beyond noting the time.

use itt_abi::events::body_words;
use itt_abi::scripts::{Extent, MAX_SAVED, MAX_WORDS};
use itt_rules::{Ir, TextLength};

use crate::Hook;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Script {
    /// Each item becomes one word of the record. Filters come first.
    pub entry: Vec<Item>,
    pub exit: Vec<Item>,
    /// Nothing is recorded of a call that passes none of the filters.
    pub gated: bool,
    /// Evaluated at entry, for [`Ir::Saved`].
    pub saved: Vec<Ir>,
}

/// No expression holds [`Ir::Duration`], which only the recorder knows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    /// 1 if the condition holds and, counting the calls for which it does, this is one of the `every`.
    Filter {
        when: Option<Ir>,
        every: Option<(usize, u32)>,
    },
    Word(Ir),
    Blob {
        address: Ir,
        count: Ir,
        unit: u8,
        max: u32,
        extent: Extent,
    },
}

/// The words at the start of a record that say which of its items could not be read.
pub fn mask_words(items: usize) -> usize {
    items.div_ceil(64)
}

pub fn body_length(items: usize) -> usize {
    body_words(8 * (mask_words(items) + items))
}

impl Script {
    pub(crate) fn fits(&self) -> bool {
        body_length(self.entry.len().max(self.exit.len())) <= MAX_WORDS && self.saved.len() <= MAX_SAVED
    }
}

impl Item {
    pub(crate) fn expressions(&self) -> Vec<&Ir> {
        match self {
            Self::Filter { when, .. } => when.iter().collect(),
            Self::Word(value) => vec![value],
            Self::Blob { address, count, .. } => vec![address, count],
        }
    }
}

impl Hook {
    pub(crate) fn is_gated(&self) -> bool {
        self.script.as_ref().is_some_and(|script| script.gated)
    }

    pub(crate) fn has_exit_values(&self) -> bool {
        self.script.as_ref().is_some_and(|script| !script.exit.is_empty())
    }

    pub(crate) fn has_exit_script(&self) -> bool {
        self.is_gated() || self.has_exit_values()
    }
}

/// The most units that a text has, and whether a zero ends it sooner.
pub fn text_extent(length: &TextLength) -> (&Ir, Extent) {
    static UNLIMITED: Ir = Ir::Constant(u64::MAX);
    match length {
        TextLength::Terminated => (&UNLIMITED, Extent::UntilZero),
        TextLength::AtMost(count) => (count, Extent::UntilZero),
        TextLength::Exactly(count) => (count, Extent::Exactly),
    }
}
