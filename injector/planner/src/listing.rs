//! One unit's instructions, reduced to what matters for planning.

use itt_symbols::{Offset, ReturnSlot, Unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    Call,
    Jump(Offset),
    Branch(Offset),
    Return,
    /// A return that also pops arguments.
    ReturnAndPop,
    /// Goes to one of the listing's labels.
    Switch,
    /// A tail call through a pointer, with the place that holds the pointer if that is fixed.
    Leave(Option<Offset>),
    /// A jump that could go anywhere.
    Unknown,
    /// Nothing follows: a trap, or a jump that lands in an outer frame.
    Stop,
}

impl Flow {
    pub fn falls_through(self) -> bool {
        matches!(self, Self::Next | Self::Call | Self::Branch(_))
    }

    pub fn target(self) -> Option<Offset> {
        match self {
            Self::Jump(target) | Self::Branch(target) => Some(target),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub at: Offset,
    pub flow: Flow,
    pub return_slot: ReturnSlot,
    pub length: u8,
    /// It does the same, suitably rewritten, in a trampoline.
    pub movable: bool,
    /// Assemblers fill gaps with it.
    pub filler: bool,
    pub reads_return_address: bool,
}

impl Instruction {
    pub fn end(&self) -> Offset {
        self.at + usize::from(self.length)
    }
}

#[derive(Debug)]
pub struct Listing {
    pub unit: Unit,
    /// In order, from the unit's start to its limit or to the first bytes that are no instruction.
    pub instructions: Vec<Instruction>,
    /// Target and source index of each direct jump within the unit, in order.
    pub jumps: Vec<(Offset, usize)>,
    /// Where a `Switch` may go, in this unit or its cold part. There may be too many, never too few.
    pub labels: Vec<Offset>,
    pub landing_pads: Vec<Offset>,
    /// Control may reach places in it that are not known.
    pub opaque: bool,
    /// It keeps data below the stack pointer.
    pub uses_red_zone: bool,
    pub switches_stack: bool,
}

impl Listing {
    pub fn index_of(&self, at: Offset) -> Option<usize> {
        self.instructions.binary_search_by_key(&at, |instruction| instruction.at).ok()
    }

    pub fn contains(&self, at: Offset) -> bool {
        (self.unit.start..self.unit.limit).contains(&at)
    }

    /// The indices of the jumps within the unit that go to `target`.
    pub fn jumps_to(&self, target: Offset) -> impl Iterator<Item = usize> {
        let first = self.jumps.partition_point(|&(to, _)| to < target);
        self.jumps[first..].iter().take_while(move |&&(to, _)| to == target).map(|&(_, source)| source)
    }

    /// Whether it is a part of a function rather than one that can be called.
    pub fn is_fragment(&self) -> bool {
        let slot = self.instructions.first().map(|first| first.return_slot);
        self.unit.cold || slot != Some(ReturnSlot::ON_TOP)
    }

    /// Whether only filler lies between this instruction and one that nothing falls out of.
    pub fn follows_end_of_block(&self, index: usize) -> bool {
        let before = self.instructions[..index].iter().rev().find(|instruction| !instruction.filler);
        before.is_some_and(|instruction| !instruction.flow.falls_through())
    }
}
