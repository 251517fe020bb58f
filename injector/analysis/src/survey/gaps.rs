//! What the trace does not hold.

use std::collections::BTreeSet;

use itt_trace::Gap;

use crate::{Skipped, Untraced};

#[derive(Default)]
pub struct Gaps {
    /// A set, since every process that loads a module refuses the same hooks.
    pub skipped: BTreeSet<Skipped>,
    pub untraced: Vec<Untraced>,
    pub lost_events: u64,
    pub loss_reasons: BTreeSet<String>,
}

impl Gaps {
    pub fn add(&mut self, gap: &Gap) {
        match gap.clone() {
            Gap::Refused { function, module, reason } => {
                self.skipped.insert(Skipped { function, module, reason });
            }
            Gap::Untraced { pid, program, reason } => self.untraced.push(Untraced { pid, program, reason }),
            Gap::Lost { events, reason } => {
                self.lost_events = self.lost_events.saturating_add(events);
                self.loss_reasons.insert(reason);
            }
        }
    }
}
