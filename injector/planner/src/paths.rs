//! Which of a function's instructions can follow which, within one call.

use itt_symbols::Offset;

use crate::Survey;
use crate::listing::{Flow, Listing};

/// The instructions of a unit that can run after a given one.
pub struct Successors {
    listing: std::rc::Rc<Listing>,
    reached: Vec<bool>,
}

impl Successors {
    /// `at` is any byte of an instruction.
    pub fn contains(&self, at: Offset) -> bool {
        index_holding(&self.listing, at).is_none_or(|index| self.reached[index])
    }
}

impl Survey<'_> {
    /// Nothing if it cannot be told. The instruction that holds `at` is among them only if it is in a loop.
    pub fn successors(&mut self, at: Offset) -> Option<Successors> {
        let listing = self.listing(self.code.unit_at(at)?);
        let mut reached = vec![false; listing.instructions.len()];
        let (mut waiting, mut has_switched) = (vec![index_holding(&listing, at)?], false);
        while let Some(index) = waiting.pop() {
            let instruction = listing.instructions[index];
            let labels = match instruction.flow {
                Flow::Unknown => return None,
                Flow::Switch if !std::mem::replace(&mut has_switched, true) => &listing.labels[..],
                _ => &[],
            };
            let next = instruction.flow.falls_through().then(|| instruction.end());
            let targets = next.into_iter().chain(instruction.flow.target()).chain(labels.iter().copied());
            let indices = targets.filter_map(|target| listing.index_of(target));
            waiting.extend(indices.filter(|&index| !std::mem::replace(&mut reached[index], true)));
        }
        Some(Successors { listing, reached })
    }
}

fn index_holding(listing: &Listing, at: Offset) -> Option<usize> {
    let index = listing.instructions.partition_point(|instruction| instruction.end() <= at);
    listing.instructions.get(index).filter(|instruction| instruction.at <= at).map(|_| index)
}
