//! Collects generated code, and fits it to the addresses that it gets in a process.

use std::mem::offset_of;

use itt_abi::probes::{Origin, Routine, TrampolineHeader};
use itt_symbols::Offset;
use rustc_hash::FxHashMap;

use super::{JUMP_SIZE, SHORT_JUMP_SIZE};
use crate::regions::{Link, Region};

const TRAP: u8 = 0xcc;
const NOP: u8 = 0x90;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// This place in the module, whether or not it was moved.
    Original(Offset),
    /// The instruction that was at this place, with its probes.
    Code(Offset),
    /// The same, past the probe of a function's entry.
    PastEntry(Offset),
    /// The word that holds a routine's address.
    Routine(Routine),
    Literal(usize),
}

#[derive(Clone, Copy)]
pub enum Detour {
    Jump,
    /// From the region's last bytes, so that the address pushed is the region's end.
    Call,
}

#[derive(Clone, Copy)]
enum Place {
    Module(Offset),
    Trampolines(usize),
}

/// A 32-bit distance at `position`, counted from `trailing` bytes past its end.
struct Relative<T> {
    position: usize,
    trailing: usize,
    target: T,
}

pub struct Assembler {
 code: Offset,
    bytes: Vec<u8>,
    labels: FxHashMap<Target, usize>,
    relatives: Vec<Relative<Target>>,
    literals: Vec<Target>,
    origins: Vec<Origin>,
    regions: Vec<(Region, Detour, usize)>,
}

impl Assembler {
    /// `code` is where the module's code starts.
    pub fn new(code: Offset) -> Self {
        Self {
 code,
            bytes: vec![0; size_of::<TrampolineHeader>()],
            labels: FxHashMap::default(),
            relatives: Vec::new(),
            literals: Vec::new(),
            origins: Vec::new(),
            regions: Vec::new(),
        }
    }

    pub fn start_region(&mut self, region: Region, detour: Detour) {
        self.regions.push((region, detour, self.bytes.len()));
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    pub fn relative(&mut self, opcode: &[u8], target: Target, trailing: usize) {
        self.bytes(opcode);
        self.relatives.push(Relative { position: self.bytes.len(), trailing, target });
        self.bytes(&[0; 4]);
    }

    pub fn label(&mut self, label: Target) {
        self.labels.insert(label, self.bytes.len());
    }

    /// A word that will hold the target's address.
    pub fn literal(&mut self, target: Target) -> Target {
        self.literals.push(target);
        Target::Literal(self.literals.len() - 1)
    }

    /// Says what the next instruction stands for.
    pub fn origin(&mut self, original: Offset, pushed: u16, mut flags: u16) {
        let (offset, original) = (self.bytes.len() as u32, (original - self.code) as u32);
        if let Some(previous) = self.origins.pop_if(|previous| previous.offset == offset) {
            flags |= if previous.original == original { previous.flags } else { 0 };
        }
        self.origins.push(Origin { offset, original, pushed, flags });
    }

    pub fn finish(mut self) -> Trampolines {
        let first_literal = self.bytes.len().next_multiple_of(8);
        self.bytes.resize(first_literal + 8 * self.literals.len(), TRAP);
        let first_origin = self.bytes.len() as u32;
        put(&mut self.bytes, offset_of!(TrampolineHeader, origins), &first_origin.to_le_bytes());
        put(
            &mut self.bytes,
            offset_of!(TrampolineHeader, origin_count),
            &(self.origins.len() as u32).to_le_bytes(),
        );
        for Origin { offset, original, pushed, flags } in &self.origins {
            self.bytes.extend([offset, original].into_iter().flat_map(|field| field.to_le_bytes()));
            self.bytes.extend([pushed, flags].into_iter().flat_map(|field| field.to_le_bytes()));
        }
        let place = |target: Target| match target {
            Target::Routine(routine) => {
                Place::Trampolines(offset_of!(TrampolineHeader, routines) + 8 * routine as usize)
            }
            Target::Literal(index) => Place::Trampolines(first_literal + 8 * index),
            Target::Original(at) | Target::Code(at) | Target::PastEntry(at) => {
                self.labels.get(&target).map_or(Place::Module(at), |&position| Place::Trampolines(position))
            }
        };
        let resolve =
            |&Relative { position, trailing, target }| Relative { position, trailing, target: place(target) };
        Trampolines {
            relatives: self.relatives.iter().map(resolve).collect(),
            literals: self.literals.iter().map(|&target| place(target)).collect(),
            first_literal,
 code: self.code,
            bytes: self.bytes,
            regions: self.regions,
        }
    }
}

/// A module's generated code, which fits any process.
pub struct Trampolines {
 code: Offset,
    bytes: Vec<u8>,
    relatives: Vec<Relative<Place>>,
    literals: Vec<Place>,
    first_literal: usize,
    regions: Vec<(Region, Detour, usize)>,
}

#[derive(Clone, Debug)]
pub struct Patch {
    pub at: Offset,
    pub bytes: Vec<u8>,
}

pub struct Linked {
    pub trampolines: Vec<u8>,
    /// To be written in this order, since an island may lie within a region.
    pub patches: Vec<Patch>,
}

impl Trampolines {
    pub fn is_empty(&self) -> bool {
        self.regions.is_empty()
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Returns nothing if some distance is too great.
    pub fn link(&self, bias: u64, address: u64, routines: &[u64; Routine::COUNT]) -> Option<Linked> {
        let locate = |place| match place {
            Place::Module(at) => bias.wrapping_add(at.0),
            Place::Trampolines(position) => address + position as u64,
        };
        let distance =
            |from, to| i32::try_from(locate(to).wrapping_sub(locate(from)) as i64).ok().map(i32::to_le_bytes);
        let mut trampolines = self.bytes.clone();
put(&mut trampolines, offset_of!(TrampolineHeader, code), &locate(Place::Module(self.code)).to_le_bytes());
        for (index, routine) in routines.iter().enumerate() {
            put(&mut trampolines, offset_of!(TrampolineHeader, routines) + 8 * index, &routine.to_le_bytes());
        }
        for (index, &place) in self.literals.iter().enumerate() {
            put(&mut trampolines, self.first_literal + 8 * index, &locate(place).to_le_bytes());
        }
        for &Relative { position, trailing, target } in &self.relatives {
            put(&mut trampolines, position, &distance(Place::Trampolines(position + 4 + trailing), target)?);
        }

        let (mut patches, mut islands) = (Vec::new(), Vec::new());
        for &(region, detour, position) in &self.regions {
            let transfer = |opcode: u8, at: Offset| {
                let [a, b, c, d] = distance(Place::Module(at + JUMP_SIZE), Place::Trampolines(position))?;
                Some(vec![opcode, a, b, c, d])
            };
            let length = region.end - region.start;
            let mut bytes = match (region.link, detour) {
                (Link::Jump, Detour::Jump) => transfer(0xe9, region.start)?,
                (Link::Jump, Detour::Call) => {
                    [vec![NOP; length - JUMP_SIZE], transfer(0xe8, region.start + (length - JUMP_SIZE))?]
                        .concat()
                }
                (Link::Island(at), _) => {
                    islands.push(Patch { at, bytes: transfer(0xe9, at)? });
                    vec![0xeb, at.0.wrapping_sub((region.start + SHORT_JUMP_SIZE).0) as u8]
                }
            };
            bytes.resize(bytes.len().max(length), TRAP);
            patches.push(Patch { at: region.start, bytes });
        }
        patches.append(&mut islands);
        Some(Linked { trampolines, patches })
    }
}

fn put(bytes: &mut [u8], position: usize, value: &[u8]) {
    bytes[position..position + value.len()].copy_from_slice(value);
}
