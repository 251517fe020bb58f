//! Where the code lies in one process, at one time.

use std::ops::Range;

use itt_abi::resident::{ANCHOR_BITS, ANCHOR_SIZE};
use itt_abi::trampolines::Block;

use super::Code;

pub enum Content {
    Module { code: &'static Code, bias: u64 },
    Payload { code: &'static Code, bias: u64 },
    Generated,
}

/// The payload's stand-ins for return addresses.
#[derive(Clone, Copy)]
pub struct Anchors {
    pub code: u64,
    /// The table of the addresses that they stand for.
    pub entries: u64,
}

#[derive(Default)]
pub struct Space {
    /// In order of address.
    pub regions: Vec<(Range<u64>, Content)>,
    /// The address and bytes of each module's trampolines, which may lie inside its region.
    pub trampolines: Vec<(u64, Vec<u8>)>,
    pub anchors: Option<Anchors>,
}

impl Space {
    pub fn at(&self, address: u64) -> Option<&Content> {
        let (range, content) =
            self.regions.get(self.regions.partition_point(|(range, _)| range.end <= address))?;
        range.contains(&address).then_some(content)
    }

    /// For an address in a trampoline: the one that it stands for, and the bytes pushed since.
    pub fn origin(&self, pc: u64) -> Option<(u64, u64)> {
        let (address, bytes) = self
            .trampolines
            .iter()
            .find(|(address, bytes)| pc.wrapping_sub(*address) < bytes.len() as u64)?;
        let block = Block { address: *address, bytes };
        let origin = block.origin_at(pc)?;
        Some((block.code().wrapping_add(origin.original.into()), origin.pushed.into()))
    }

    /// For an address in an anchor: where its return address is kept, and the bytes that it has pushed.
    pub fn anchor(&self, pc: u64) -> Option<(u64, u64)> {
        let anchors = self.anchors?;
        let offset =
            Some(pc.wrapping_sub(anchors.code)).filter(|&offset| offset < ANCHOR_SIZE << ANCHOR_BITS)?;
        // Only an anchor's second half follows its `push`.
        Some((anchors.entries.wrapping_add(offset / ANCHOR_SIZE * 8), offset & 8))
    }
}
