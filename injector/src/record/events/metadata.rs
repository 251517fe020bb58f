//! What `[[metadata]]` rules have remembered under ids.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::values::Captured;

/// At least this many of the ids that were used last are remembered.
const REMEMBERED: usize = 1 << 20;

/// Oldest first.
pub type Notes = SmallVec<[Arc<Captured>; 1]>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Id {
    pub domain: usize,
    pub value: u64,
}

/// That of one image.
#[derive(Default)]
pub struct Metadata {
    recent: FxHashMap<Id, Notes>,
    older: FxHashMap<Id, Notes>,
}

impl Metadata {
    pub fn get(&mut self, id: Id) -> Option<&mut Notes> {
        if let Some(notes) = self.older.remove(&id) {
            self.recent.insert(id, notes);
        }
        self.recent.get_mut(&id)
    }

    pub fn add(&mut self, id: Id, note: Arc<Captured>) {
        match self.get(id) {
            Some(notes) => replace(notes, note),
            None => drop(self.recent.insert(id, [note].into())),
        }
        if self.recent.len() >= REMEMBERED {
            self.older = std::mem::take(&mut self.recent);
        }
    }
}

/// A later note of a rule has the same keys as its earlier one.
pub fn replace(notes: &mut Notes, note: Arc<Captured>) {
    notes.retain(|earlier| earlier.usage.rule != note.usage.rule);
    notes.push(note);
}
