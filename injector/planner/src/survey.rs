//! What is known of a module's code. Units are decoded only when they are needed.

use std::ops::Range;
use std::rc::Rc;

use itt_symbols::{Code, Offset};

use crate::listing::Listing;
use crate::x86_64::{self, SHORT_REACH};

pub struct Survey<'a> {
    pub(crate) code: &'a dyn Code,
    listings: Vec<Option<Rc<Listing>>>,
    /// One bit for each byte of code: whether it may be reached other than from within its own unit by a
    /// direct jump. Such a byte must stay the start of an instruction.
    pinned: Vec<u64>,
    pub(crate) origin: Offset,
    scanned: bool,
}

impl<'a> Survey<'a> {
    pub fn new(code: &'a dyn Code) -> Self {
        let units = code.units();
        let origin = units.first().map_or(Offset(0), |unit| unit.start);
        Self { code, listings: vec![None; units.len()], pinned: Vec::new(), origin, scanned: false }
    }

    /// Finds the long jumps between units, without decoding anything.
    fn scan(&mut self) {
        let code = self.code;
        self.scanned = true;
        // Sections that lie far apart would waste memory here; beyond this, everything counts as pinned.
        let length = code.units().last().map_or(0, |unit| unit.limit - self.origin).min(u32::MAX as usize);
        self.pinned = vec![0; length.div_ceil(64)];
        for unit in code.units() {
            x86_64::scan::long_jump_targets(code.bytes(unit.start..unit.limit), unit.start, |target| {
                if !(unit.start..unit.limit).contains(&target) {
                    self.pin(target);
                }
            });
            self.pin(unit.start);
        }
        code.named_places().iter().for_each(|&place| self.pin(place));
    }

    fn pin(&mut self, at: Offset) {
        let bit = at.0.wrapping_sub(self.origin.0) as usize;
        if let Some(word) = self.pinned.get_mut(bit / 64) {
            *word |= 1 << (bit % 64);
        }
    }

    /// Complete for a unit once [`settle`](Self::settle) has been called on it.
    pub(crate) fn is_pinned(&self, at: Offset) -> bool {
        let bit = at.0.wrapping_sub(self.origin.0) as usize;
        self.pinned.get(bit / 64).is_none_or(|word| word & (1 << (bit % 64)) != 0)
    }

    pub(crate) fn listing(&mut self, unit: usize) -> Rc<Listing> {
        if let Some(listing) = &self.listings[unit] {
            return listing.clone();
        }
        if !self.scanned {
            self.scan();
        }
        let (listing, pins) =
            x86_64::decode::list(self.code, self.code.units()[unit], &|at| self.is_pinned(at));
        pins.into_iter().for_each(|at| self.pin(at));
        self.listings[unit].insert(Rc::new(listing)).clone()
    }

    /// The listing that has an instruction at this address, and that instruction's index.
    pub(crate) fn locate(&mut self, at: Offset) -> Option<(Rc<Listing>, usize)> {
        let listing = self.listing(self.code.unit_at(at)?);
        listing.index_of(at).map(|index| (listing, index))
    }

    /// The indices of the units that a short jump could connect with this range.
    pub(crate) fn units_near(&self, range: Range<Offset>) -> Range<usize> {
        let units = self.code.units();
        let first = units.partition_point(|unit| unit.limit + SHORT_REACH < range.start);
        first..units.partition_point(|unit| unit.start < range.end + SHORT_REACH)
    }

    /// Decodes the neighbours, whose short jumps into the unit the scan cannot see.
    pub(crate) fn settle(&mut self, listing: &Listing) {
        for unit in self.units_near(listing.unit.start..listing.unit.limit) {
            self.listing(unit);
        }
    }

    /// The functions that an IFUNC resolver can be seen to return.
    pub fn resolver_candidates(&mut self, resolver: Offset) -> Vec<Offset> {
        let Some((listing, _)) = self.locate(resolver) else { return Vec::new() };
        let mut found = x86_64::decode::addresses_taken(self.code, &listing.unit);
        found.retain(|&at| self.code.unit_at(at).is_some_and(|unit| self.code.units()[unit].start == at));
        found
    }
}
