//! Chooses the runs of instructions that are moved to trampolines, so that a jump can take their place.
//!
//! Control may enter a region only at its start, or from another trampoline.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use itt_symbols::Offset;

use crate::Survey;
use crate::listing::{Flow, Listing};
use crate::x86_64::{JUMP_SIZE, SHORT_JUMP_SIZE, short_jump_reaches};

/// How the place of a region leads to its trampoline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Jump,
    /// By a short jump to a jump that lies on this island of unused bytes.
    Island(Offset),
}

#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub start: Offset,
    pub end: Offset,
    pub link: Link,
}

impl Region {
    /// A jump may reach past the instructions, into padding.
    fn occupied_end(&self) -> Offset {
        self.end.max(self.start + if self.link == Link::Jump { JUMP_SIZE } else { 0 })
    }
}

enum Change {
    Region(Offset, Option<Region>),
    Island(Offset),
}

#[derive(Default)]
pub struct Regions {
    regions: BTreeMap<Offset, Region>,
    islands: BTreeSet<Offset>,
    /// How to undo everything since the last commit.
    journal: Vec<Change>,
}

/// A run of instructions that could become a region.
#[derive(Clone)]
struct Window<'l> {
    listing: &'l Listing,
    indices: Range<usize>,
    /// Whether it may take in the target of jumps, which must then be moved as well.
    takes_targets: bool,
    /// The function's entry, where a region may end in a call because nothing lies below the stack.
    entry: Option<Offset>,
}

impl Window<'_> {
    fn start(&self) -> Offset {
        self.listing.instructions[self.indices.start].at
    }

    fn end(&self) -> Offset {
        self.listing.instructions[self.indices.end - 1].end()
    }
}

impl Regions {
    pub fn iter(&self) -> impl Iterator<Item = &Region> {
        self.regions.values()
    }

    /// Sees that all these instructions are moved, or changes nothing. `entry` is among them if given.
    pub fn cover_all(&mut self, survey: &mut Survey, places: &[Offset], entry: Option<Offset>) -> bool {
        let covered = places.iter().all(|&at| self.cover(survey, at, entry.filter(|&entry| entry == at), 2));
        self.undo_to(if covered { self.journal.len() } else { 0 });
        self.journal.clear();
        covered
    }

    fn undo_to(&mut self, length: usize) {
        for change in self.journal.drain(length..).rev() {
            match change {
                Change::Region(start, Some(region)) => drop(self.regions.insert(start, region)),
                Change::Region(start, None) => drop(self.regions.remove(&start)),
                Change::Island(at) => drop(self.islands.remove(&at)),
            }
        }
    }

    fn occupying(&self, at: Offset) -> Option<Region> {
        self.regions
            .range(..=at)
            .next_back()
            .map(|(_, region)| *region)
            .filter(|region| at < region.occupied_end())
    }

    /// `depth` limits how far the moving of jumps may spread.
    fn cover(&mut self, survey: &mut Survey, at: Offset, entry: Option<Offset>, depth: u8) -> bool {
        if let Some(region) = self.occupying(at) {
            return at < region.end;
        }
        let Some((listing, index)) = survey.locate(at) else { return false };
        survey.settle(&listing);
        let instruction = listing.instructions[index];
        if !instruction.movable || instruction.flow == Flow::Call && entry.is_none() {
            return false;
        }
        let mut window = Window { listing: &listing, indices: index..index + 1, takes_targets: false, entry };
        self.grow(survey, &mut window);
        if self.has_room(survey, &window) {
            self.insert(&window, Link::Jump);
            return true;
        }
        let mark = self.journal.len();
        if window.end() - window.start() >= SHORT_JUMP_SIZE && self.link_by_island(survey, &window) {
            return true;
        }
        self.undo_to(mark);
        if depth == 0 || listing.opaque {
            return false;
        }
        window.takes_targets = true;
        self.grow(survey, &mut window);
        if !self.has_room(survey, &window) {
            return false;
        }
        self.insert(&window, Link::Jump);
        let mut inside = listing.instructions[window.indices.clone()].iter().skip(1);
        let moved = inside.all(|target| {
            listing
                .jumps_to(target.at)
                .all(|source| self.cover(survey, listing.instructions[source].at, None, depth - 1))
        });
        self.undo_to(if moved { self.journal.len() } else { mark });
        moved
    }

    fn grow(&self, survey: &Survey, window: &mut Window) {
        while !self.has_room(survey, window)
            && (self.grow_back(survey, window) || self.grow_on(survey, window))
        {}
    }

    /// Whether the instruction may lie inside a region, after another.
    fn may_be_inside(survey: &Survey, window: &Window, index: usize) -> bool {
        let listing = window.listing;
        let (previous, instruction) = (listing.instructions[index - 1], listing.instructions[index]);
        let jumped_to = listing.jumps_to(instruction.at).next().is_some();
        let entered_plainly = if listing.follows_end_of_block(index) {
            window.takes_targets && (jumped_to || instruction.filler)
        } else {
            window.takes_targets || !jumped_to
        };
        // A jump may also go into the middle of an instruction, to skip a prefix.
        let pinned = |at: Offset, length| (0..length).any(|byte| survey.is_pinned(at + usize::from(byte)));
        entered_plainly
            && previous.movable
            && instruction.movable
            && previous.flow != Flow::Call
            && !pinned(previous.at + 1, previous.length - 1 + instruction.length)
    }

    fn grow_back(&self, survey: &Survey, window: &mut Window) -> bool {
        let first = window.indices.start;
        if first == 0 || window.entry.is_some() || !Self::may_be_inside(survey, window, first) {
            return false;
        }
        let previous = window.listing.instructions[first - 1].at;
        let absorbed = self.occupying(previous).and_then(|region| window.listing.index_of(region.start));
        window.indices.start = absorbed.unwrap_or(first - 1);
        true
    }

    fn grow_on(&self, survey: &Survey, window: &mut Window) -> bool {
        let (listing, index) = (window.listing, window.indices.end);
        let Some(next) = listing.instructions.get(index) else { return false };
        if !Self::may_be_inside(survey, window, index) || next.flow == Flow::Call && window.entry.is_none() {
            return false;
        }
        let end = self.occupying(next.at).map_or(next.end(), |region| region.end);
        window.indices.end = listing.instructions.partition_point(|instruction| instruction.at < end);
        true
    }

    fn has_room(&self, survey: &Survey, window: &Window) -> bool {
        let (start, wanted) = (window.start(), window.start() + JUMP_SIZE);
        let padding = Self::padding_at(survey, window.listing, window.indices.end);
        let free = |range: Range<Offset>| range.is_empty() || self.regions.range(range).next().is_none();
        window.end().max(padding.end) >= wanted && !self.touches_island(start) && free(window.end()..wanted)
    }

    /// Whether a jump at this place would overlap an island.
    fn touches_island(&self, at: Offset) -> bool {
        self.islands.range(..at + JUMP_SIZE).next_back().is_some_and(|&island| island + JUMP_SIZE > at)
    }

    /// The bytes from this instruction on that never run.
    fn padding_at(survey: &Survey, listing: &Listing, index: usize) -> Range<Offset> {
        let Some(previous) = index.checked_sub(1).map(|previous| listing.instructions[previous]) else {
            return Range::default();
        };
        let start = previous.end();
        let trusted = !listing.opaque || start >= listing.unit.end;
        if previous.flow.falls_through() || previous.filler || !trusted {
            return start..start;
        }
        let fillers = listing.instructions[index..].iter().take_while(|instruction| instruction.filler);
        let limit = fillers.last().map_or(start, |filler| filler.end());
        let entered = |at| survey.is_pinned(at) || listing.jumps_to(at).next().is_some();
        start..(0..limit - start).map(|byte| start + byte).find(|&at| entered(at)).unwrap_or(limit)
    }

    fn insert(&mut self, window: &Window, link: Link) {
        let region = Region { start: window.start(), end: window.end(), link };
        let absorbed: Vec<_> =
            self.regions.range(region.start..region.end).map(|(&start, _)| start).collect();
        for start in absorbed {
            self.journal.push(Change::Region(start, self.regions.remove(&start)));
        }
        self.journal.push(Change::Region(region.start, self.regions.insert(region.start, region)));
    }

    fn link_by_island(&mut self, survey: &mut Survey, window: &Window) -> bool {
        let from = window.start();
        if self.touches_island(from) {
            return false;
        }
        // Holds the window's place, so that nothing is evicted from it.
        self.insert(window, Link::Island(from));
        let island = self.find_padding(survey, from).or_else(|| self.evict(survey, window.listing, from));
        // Only an entry is worth slowing another function for: an exit can do without its probe.
        let island = island.or_else(|| window.entry.and_then(|_| self.evict_neighbour(survey, from)));
        let Some(island) = island else { return false };
        self.islands.insert(island);
        self.journal.push(Change::Island(island));
        self.insert(window, Link::Island(island));
        true
    }

    /// The first place in the range where a jump fits, and that a short jump at `from` reaches.
    fn island_in(&self, range: Range<Offset>, from: Offset) -> Option<Offset> {
        let places = (JUMP_SIZE..=range.end - range.start).map(|end| range.start + (end - JUMP_SIZE));
        places.filter(|&at| short_jump_reaches(from, at)).find(|&at| !self.touches_island(at))
    }

    fn find_padding(&self, survey: &mut Survey, from: Offset) -> Option<Offset> {
        survey.units_near(from..from).find_map(|unit| {
            let listing = survey.listing(unit);
            survey.settle(&listing);
            Self::near(&listing, from).find_map(|index| {
                let padding = Self::padding_at(survey, &listing, index);
                let taken =
                    self.regions.range(..padding.end).next_back().map(|(_, region)| region.occupied_end());
                self.island_in(padding.start.max(taken.unwrap_or_default())..padding.end, from)
            })
        })
    }

    fn evict_neighbour(&mut self, survey: &mut Survey, from: Offset) -> Option<Offset> {
        survey.units_near(from..from).find_map(|unit| {
            // A fragment may be entered through the jump tables of a function that has not been read.
            let listing = Some(survey.listing(unit)).filter(|listing| !listing.is_fragment())?;
            self.evict(survey, &listing, from)
        })
    }

    /// Moves a longer run of instructions out of the way, which frees all but its first bytes.
    fn evict(&mut self, survey: &Survey, listing: &Listing, from: Offset) -> Option<Offset> {
        Self::near(listing, from).filter(|_| !listing.opaque).find_map(|index| {
            let first = listing.instructions[index];
            let region = self.occupying(first.at);
            let live =
                !first.filler && first.at < listing.unit.end && first.movable && first.flow != Flow::Call;
            if !live || region.is_some_and(|region| region.start != first.at) || self.touches_island(first.at)
            {
                return None;
            }
            let end = region.map_or(first.end(), |region| region.end);
            let indices = index..listing.instructions.partition_point(|instruction| instruction.at < end);
            let mut window = Window { listing, indices, takes_targets: false, entry: None };
            loop {
                let last = listing.instructions[window.indices.end - 1];
                if (window.start()..window.end()).contains(&from) || last.flow == Flow::Call {
                    return None;
                }
                if let Some(island) = self.island_in(window.start() + JUMP_SIZE..window.end(), from) {
                    self.insert(&window, Link::Jump);
                    return Some(island);
                }
                if window.end() - window.start() > 8 * JUMP_SIZE || !self.grow_on(survey, &mut window) {
                    return None;
                }
            }
        })
    }

    /// The indices of the instructions that a short jump at `from` reaches.
    fn near(listing: &Listing, from: Offset) -> Range<usize> {
        let beyond = |at: Offset| !short_jump_reaches(from, at);
        let first = listing
            .instructions
            .partition_point(|instruction| instruction.at < from && beyond(instruction.at));
        first
            ..listing
                .instructions
                .partition_point(|instruction| instruction.at < from || !beyond(instruction.at))
    }
}
