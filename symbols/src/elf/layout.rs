//! Divides a module's code into units, from its symbols and its unwind information.

use std::ops::Range;

use goblin::elf::RelocSection;
use goblin::elf::dynamic::{DT_JMPREL, DT_PLTRELSZ, DT_RELA, DT_RELASZ};
use goblin::elf::reloc::{R_X86_64_GLOB_DAT, R_X86_64_JUMP_SLOT, R_X86_64_RELATIVE};

use super::unwind::{Entry, Unwind};
use super::{CONTEXT, Module};
use crate::{Code, Offset, Role, Unit, UnwindInfo};

pub struct Layout<'a> {
    module: &'a Module,
    unwind: Option<Unwind<'a>>,
    entries: Vec<Entry>,
    units: Vec<Unit>,
    named_places: Vec<Offset>,
    /// Both in order of the place that the loader writes.
    pointers: Vec<(Offset, Offset)>,
    imports: Vec<(Offset, usize)>,
}

impl Module {
    pub fn layout(&self) -> Layout<'_> {
        let unwind = Unwind::new(self);
        let entries = unwind.as_ref().map(Unwind::entries).unwrap_or_default();
        let piece = |start, end, cold| Unit { start, end, limit: end, cold };
        let mut pieces: Vec<_> = self
            .functions()
            .map(|f| piece(f.address, f.address + f.size, Role::of(f.symbol) == Role::Cold))
            .collect();
        let mut named_places: Vec<_> = pieces.iter().map(|piece| piece.start).collect();
        pieces.extend(entries.iter().map(|entry| piece(entry.code.start, entry.code.end, false)));
        let areas = self.code_areas();
        pieces.extend(areas.iter().map(|area| piece(area.start, area.start, false)));

        let (mut pointers, mut imports) = (Vec::new(), Vec::new());
        for table in [self.dynamic_table(DT_RELA, DT_RELASZ), self.dynamic_table(DT_JMPREL, DT_PLTRELSZ)] {
            for relocation in &RelocSection::parse(table, 0, table.len(), true, CONTEXT).unwrap_or_default() {
                let (place, target) =
                    (Offset(relocation.r_offset), Offset(relocation.r_addend.unwrap_or(0) as u64));
                match relocation.r_type {
                    R_X86_64_RELATIVE if areas.iter().any(|area| area.contains(&target)) => {
                        pointers.push((place, target))
                    }
                    R_X86_64_JUMP_SLOT | R_X86_64_GLOB_DAT => imports.push((place, relocation.r_sym)),
                    _ => {}
                }
            }
        }
        pointers.sort_unstable();
        imports.sort_unstable();
        named_places.extend(pointers.iter().map(|&(_, target)| target));
        named_places.sort_unstable();
        named_places.dedup();
        Layout { module: self, unwind, entries, units: tile(pieces, &areas), named_places, pointers, imports }
    }

    /// The executable sections, in order. A segment may hold constants too, so it is the second choice.
    fn code_areas(&self) -> Vec<Range<Offset>> {
        let sections = self.sections.iter().filter(|section| section.is_executable());
        let mut areas: Vec<_> =
            sections.map(|s| Offset(s.sh_addr)..Offset(s.sh_addr) + s.sh_size as usize).collect();
        if areas.is_empty() {
            areas.extend(self.code_segments());
        }
        areas.sort_unstable_by_key(|area| area.start);
        let mut reached = Offset(0);
        areas.retain_mut(|area| {
            area.end = area.end.min(area.start + self.bytes_from(area.start).len());
            let keep = area.start >= reached && !area.is_empty();
            reached = if keep { area.end } else { reached };
            keep
        });
        areas
    }
}

/// Joins pieces that overlap, and stretches each to the next.
fn tile(mut pieces: Vec<Unit>, areas: &[Range<Offset>]) -> Vec<Unit> {
    pieces.sort_unstable_by_key(|piece| piece.start);
    let mut units: Vec<Unit> = Vec::new();
    for piece in pieces {
        let Some(area) = areas.iter().find(|area| area.contains(&piece.start)) else { continue };
        let end = piece.end.min(area.end);
        match units.last_mut() {
            Some(last) if piece.start == last.start || piece.start < last.end => {
                last.end = last.end.max(end);
                last.cold |= piece.cold && piece.start == last.start;
            }
            last => {
                if let Some(last) = last {
                    last.limit = last.limit.min(piece.start);
                }
                units.push(Unit { end, limit: area.end, ..piece });
            }
        }
    }
    for unit in units.iter_mut().filter(|unit| unit.end <= unit.start) {
        unit.end = unit.limit;
    }
    units
}

fn lookup<T: Copy>(table: &[(Offset, T)], place: Offset) -> Option<T> {
    table.binary_search_by_key(&place, |&(place, _)| place).ok().map(|index| table[index].1)
}

impl Code for Layout<'_> {
    fn units(&self) -> &[Unit] {
        &self.units
    }

    fn bytes_from(&self, at: Offset) -> &[u8] {
        self.module.bytes_from(at)
    }

    fn unwind_info(&self, unit: &Unit) -> UnwindInfo {
        let mut info = UnwindInfo::default();
        let first = self.entries.partition_point(|entry| entry.code.start < unit.start);
        let mut entries = self.entries[first..].iter().take_while(|entry| entry.code.start < unit.limit);
        let described = self
            .unwind
            .as_ref()
            .map(|unwind| entries.try_for_each(|entry| unwind.describe(entry, &mut info)));
        if let Some(Err(_)) = described {
            info.rows.clear();
        }
        info
    }

    fn pointer_at(&self, at: Offset) -> Option<Offset> {
        // Fixed-address programs and packed relocations keep the value in place.
        let stored = || self.bytes_from(at).first_chunk().map(|&bytes| Offset(u64::from_le_bytes(bytes)));
        lookup(&self.pointers, at).or_else(stored)
    }

    fn named_places(&self) -> &[Offset] {
        &self.named_places
    }

    fn slot_for(&self, address: Offset) -> Option<Offset> {
        let symbols = self.module.dynamic_symbols();
        self.imports
            .iter()
            .find(|&&(_, symbol)| symbols.variable_at(symbol) == Some(address))
            .map(|&(slot, _)| slot)
    }

    fn import_at(&self, slot: Offset) -> Option<&str> {
        self.module.dynamic_symbols().name_of(lookup(&self.imports, slot)?)
    }
}
