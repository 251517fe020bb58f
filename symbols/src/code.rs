//! A module's code as a planner needs to see it, whatever the file format.

use std::ops::{Add, Range, Sub};

/// An address as the file states it. In a process, the module's bias is added to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Offset(pub u64);

impl Offset {
    pub fn shifted(self, distance: i64) -> Self {
        Self(self.0.wrapping_add_signed(distance))
    }
}

impl Add<usize> for Offset {
    type Output = Self;

    fn add(self, length: usize) -> Self {
        Self(self.0.saturating_add(length as u64))
    }
}

impl Sub for Offset {
    type Output = usize;

    /// The length of a range, or 0 if it is backwards.
    fn sub(self, start: Self) -> usize {
        self.0.saturating_sub(start.0) as usize
    }
}

/// A function, or a part of one that the compiler set aside. Units tile the module's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unit {
    pub start: Offset,
    /// The end that its symbol or unwind entry states.
    pub end: Offset,
    /// The start of the next unit. Up to here lies padding, or code that nothing describes.
    pub limit: Offset,
    /// Its symbol calls it the cold part of a function.
    pub cold: bool,
}

/// Where the return address is at some instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReturnSlot {
    AboveStackPointer(i32),
    AboveFramePointer(i32),
    /// Somewhere that takes more to describe.
    Elsewhere,
    /// No unwind information covers the instruction.
    Unknown,
}

impl ReturnSlot {
    /// As just after a call.
    pub const ON_TOP: Self = Self::AboveStackPointer(0);
}

/// Holds from `start` up to the next row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameRow {
    pub start: Offset,
    pub slot: ReturnSlot,
}

#[derive(Clone, Debug, Default)]
pub struct UnwindInfo {
    pub rows: Vec<FrameRow>,
    /// Where exceptions enter the unit.
    pub landing_pads: Vec<Offset>,
}

pub trait Code {
    /// In order of address.
    fn units(&self) -> &[Unit];
    /// The file's bytes from here to the end of their segment; none outside the file.
    fn bytes_from(&self, at: Offset) -> &[u8];
    fn unwind_info(&self, unit: &Unit) -> UnwindInfo;
    /// The place in this module that the pointer stored at `at` names.
    fn pointer_at(&self, at: Offset) -> Option<Offset>;
    /// The places in the code that symbols or relocations name, in order.
    fn named_places(&self) -> &[Offset];
    /// The symbol whose address the loader stores at `slot`.
    fn import_at(&self, slot: Offset) -> Option<&str>;
    /// The slot through which the module reaches its own variable at `address`, if it has one. The program
    /// may hold the copy that is really used.
    fn slot_for(&self, address: Offset) -> Option<Offset>;

    fn bytes(&self, range: Range<Offset>) -> &[u8] {
        let bytes = self.bytes_from(range.start);
        &bytes[..bytes.len().min(range.end - range.start)]
    }

    /// The index of the unit that holds `at`.
    fn unit_at(&self, at: Offset) -> Option<usize> {
        let index = self.units().partition_point(|unit| unit.start <= at).checked_sub(1)?;
        (at < self.units()[index].limit).then_some(index)
    }
}
