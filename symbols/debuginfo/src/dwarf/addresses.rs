//! From an address to the function that starts there.

use std::sync::OnceLock;

use gimli::{Range, UnitType};

use super::table::Table;
use super::{Entry, Store};
use crate::error::{Error, Result};

/// Address ranges and the index of the unit that claims each, by rising start.
struct Ranges {
    claims: Vec<(Range, usize)>,
    longest: u64,
    /// Why some unit's ranges are missing.
    failure: Option<Error>,
}

#[derive(Default)]
pub struct UnitRanges {
    /// From `.debug_aranges`, which is quick to read but which clang leaves out.
    listed: OnceLock<Ranges>,
    /// From the first entry of every unit.
    scanned: OnceLock<Ranges>,
}

impl Store {
    pub fn function_at(&self, address: u64) -> Result<Option<Entry>> {
        let listed = self.ranges.listed.get_or_init(|| listed(&self.main));
        if let Some(function) = self.search(listed, address)? {
            return Ok(Some(function));
        }
        let scanned = self.ranges.scanned.get_or_init(|| scanned(&self.main));
        match self.search(scanned, address)? {
            None => scanned.failure.clone().map_or(Ok(None), Err),
            found => Ok(found),
        }
    }

    fn search(&self, ranges: &Ranges, address: u64) -> Result<Option<Entry>> {
        let before = &ranges.claims[..ranges.claims.partition_point(|(range, _)| range.begin <= address)];
        let near = before.iter().rev().take_while(|(range, _)| address - range.begin < ranges.longest);
        let mut units: Vec<_> = near.filter(|(range, _)| address < range.end).map(|claim| claim.1).collect();
        // Every unit that has a copy of an inline function may claim it. The linker keeps the first.
        units.sort_unstable();
        for index in units {
            let unit = self.full_unit(index)?;
            if let Some(&offset) = unit.outline()?.functions.get(&address) {
                return Entry::read(&unit, offset).map(Some);
            }
        }
        Ok(None)
    }
}

impl Ranges {
    fn new(mut claims: Vec<(Range, usize)>, failure: Option<Error>) -> Self {
        // Linkers move the ranges of discarded code to 0 or 1.
        claims.retain(|(range, _)| range.begin > 1 && range.begin < range.end);
        claims.sort_by_key(|(range, _)| range.begin);
        let longest = claims.iter().map(|(range, _)| range.end - range.begin).max().unwrap_or(0);
        Self { claims, longest, failure }
    }
}

fn listed(table: &Table) -> Ranges {
    let mut claims = Vec::new();
    for header in table.dwarf.debug_aranges.headers().map_while(|header| header.ok()) {
        if let Some(index) = table.index_at(header.debug_info_offset()) {
            claims.extend(header.entries().map_while(|entry| entry.ok()).map(|entry| (entry.range(), index)));
        }
    }
    Ranges::new(claims, None)
}

fn scanned(table: &Table) -> Ranges {
    let mut claims = Vec::new();
    let mut failure = None;
    for (index, header) in table.headers.iter().enumerate() {
        let mut read = || -> Result<()> {
            // Not through the table, which would keep every unit's abbreviations in memory.
            for range in table.dwarf.unit_ranges(&table.dwarf.unit(header.clone())?)? {
                claims.push((range?, index));
            }
            Ok(())
        };
        if matches!(header.type_(), UnitType::Compilation | UnitType::Skeleton(_)) {
            failure = failure.or(read().err());
        }
    }
    Ranges::new(claims, failure)
}
