//! Follows a function from its entry to all the places where it ends.

use std::rc::Rc;

use itt_symbols::{Offset, ReturnSlot};
use rustc_hash::FxHashMap;

use crate::listing::{Flow, Instruction, Listing};
use crate::{Survey, x86_64};

/// Past this many units, probing a function's tail callees would slow too much unrelated code.
const MAX_UNITS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TailCalls {
    /// The callee's exits count as this function's.
    Follow,
    /// The jump to the callee is an exit.
    Leave,
}

#[derive(Clone, Copy, Debug)]
pub struct Exit {
    pub at: Offset,
    /// It is in the unit that holds the entry.
    pub own: bool,
}

#[derive(Default)]
pub struct Reach {
    pub exits: Vec<Exit>,
    /// Jumps back to the entry from the function's cold part.
    pub cold_loops: Vec<Offset>,
    /// The places that hold the addresses of the imports that it tail-calls.
    pub import_slots: Vec<Offset>,
    /// There may be more exits.
    pub incomplete: bool,
    /// It tail-calls code of this module that was not followed, or a pointer that may lead there.
    pub leaves_blindly: bool,
    pub may_tail_call: bool,
    pub reads_return_address: bool,
    pub pops_arguments: bool,
}

struct Walk<'s, 'a> {
    survey: &'s mut Survey<'a>,
    entry: Offset,
    tail_calls: TailCalls,
    /// By the unit's start.
    visited: FxHashMap<Offset, Vec<bool>>,
    pending: Vec<Offset>,
    reach: Reach,
}

impl Survey<'_> {
    pub(crate) fn reach(&mut self, entry: Offset, tail_calls: TailCalls) -> Reach {
        let (visited, pending, reach) = (FxHashMap::default(), vec![entry], Reach::default());
        let mut walk = Walk { survey: self, entry, tail_calls, visited, pending, reach };
        while let Some(at) = walk.pending.pop() {
            match walk.survey.locate(at) {
                Some((listing, index)) if walk.visited.len() <= MAX_UNITS => walk.block(&listing, index),
                _ => walk.reach.incomplete = true,
            }
        }
        walk.reach.may_tail_call |= walk.reach.incomplete;
        walk.reach.leaves_blindly |= walk.reach.incomplete;
        walk.reach
    }

    /// Whether the function, or one that it jumps to, reads its return address.
    pub fn reads_return_address(&mut self, entry: Offset) -> bool {
        self.reach(entry, TailCalls::Follow).reads_return_address
    }
}

impl Walk<'_, '_> {
    fn block(&mut self, listing: &Rc<Listing>, first: usize) {
        let mut visited = self.visited.remove(&listing.unit.start).unwrap_or_else(|| {
            self.pending.extend(&listing.landing_pads);
            self.reach.incomplete |= listing.opaque;
            vec![false; listing.instructions.len()]
        });
        for (instruction, visited) in listing.instructions.iter().zip(&mut visited).skip(first) {
            if std::mem::replace(visited, true) || !self.step(listing, instruction) {
                break;
            }
        }
        self.visited.insert(listing.unit.start, visited);
    }

    /// Returns whether the next instruction of the listing follows.
    fn step(&mut self, listing: &Listing, instruction: &Instruction) -> bool {
        self.reach.reads_return_address |= instruction.reads_return_address;
        match instruction.flow {
            Flow::Next | Flow::Stop => {}
            // Compilers end a function in a call only if it does not return.
            Flow::Call if instruction.end() == listing.unit.end => return false,
            Flow::Call => {}
            Flow::Jump(target) | Flow::Branch(target) => self.jump(listing, instruction, target),
            Flow::Return => {
                let balanced = matches!(instruction.return_slot, ReturnSlot::ON_TOP | ReturnSlot::Unknown);
                self.exit(listing, instruction, balanced || listing.switches_stack);
            }
            Flow::ReturnAndPop => self.reach.pops_arguments = true,
            Flow::Switch => self.pending.extend(&listing.labels),
            Flow::Leave(slot) => self.leave(listing, instruction, slot),
            Flow::Unknown => self.reach.incomplete = true,
        }
        let last = listing.instructions.last().is_some_and(|last| last.at == instruction.at);
        if last && instruction.flow.falls_through() {
            self.reach.may_tail_call = true;
            self.pending.push(instruction.end());
        }
        instruction.flow.falls_through()
    }

    fn jump(&mut self, listing: &Listing, instruction: &Instruction, target: Offset) {
        let code = self.survey.code;
        if listing.contains(target) {
            // A unit may hold several functions.
            self.reach.may_tail_call |= code.named_places().binary_search(&target).is_ok();
            return self.pending.push(target);
        }
        if let Some(slot) = x86_64::decode::stub_slot(code, target) {
            return self.leave(listing, instruction, Some(slot));
        }
        let Some((callee, index)) = self.survey.locate(target) else {
            self.reach.incomplete = true;
            return;
        };
        if target == self.entry && listing.is_fragment() {
            self.reach.cold_loops.push(instruction.at);
        }
        let tail_call = !callee.is_fragment() && instruction.return_slot == ReturnSlot::ON_TOP;
        self.reach.may_tail_call |= tail_call;
        // The target could be a nameless cold part, which would need what the red zone holds.
        if tail_call && index == 0 && self.tail_calls == TailCalls::Leave && !listing.uses_red_zone {
            self.leave(listing, instruction, None);
        } else {
            self.pending.push(target);
        }
    }

    fn leave(&mut self, listing: &Listing, instruction: &Instruction, slot: Option<Offset>) {
        self.reach.may_tail_call = true;
        match slot.filter(|&slot| self.survey.code.import_at(slot).is_some()) {
            Some(slot) => self.reach.import_slots.push(slot),
            None => self.reach.leaves_blindly = true,
        }
        self.exit(
            listing,
            instruction,
            instruction.return_slot == ReturnSlot::ON_TOP && !listing.switches_stack,
        );
    }

    fn exit(&mut self, listing: &Listing, instruction: &Instruction, sound: bool) {
        self.reach.incomplete |= !sound;
        self.reach.exits.push(Exit { at: instruction.at, own: listing.contains(self.entry) });
    }
}
