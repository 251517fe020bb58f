//! Collects generated code, and fits it to the addresses that it gets in a process.

use std::mem::offset_of;

use itt_abi::probes::Routine;
use itt_abi::trampolines::{Header, Origin};
use itt_symbols::{Code, Offset};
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
    /// A place in the generated code.
    Local(usize),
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

/// A 32-bit distance, to be stored at `position` in the block.
struct Relative<T> {
    position: usize,
    /// The end of the instruction that holds it.
    from: Place,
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
    /// The position of each guarded load, and where to go on if it faults.
    recoveries: Vec<(usize, Target)>,
    locals: Vec<usize>,
}

impl Assembler {
    /// `code` is where the module's code starts.
    pub fn new(code: Offset) -> Self {
        Self {
            code,
            bytes: vec![0; size_of::<Header>()],
            labels: FxHashMap::default(),
            relatives: Vec::new(),
            literals: Vec::new(),
            origins: Vec::new(),
            regions: Vec::new(),
            recoveries: Vec::new(),
            locals: Vec::new(),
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
        let position = self.bytes.len();
        self.relatives.push(Relative { position, from: Place::Trampolines(position + 4 + trailing), target });
        self.bytes(&[0; 4]);
    }

    pub fn label(&mut self, label: Target) {
        match label {
            Target::Local(index) => self.locals[index] = self.bytes.len(),
            _ => drop(self.labels.insert(label, self.bytes.len())),
        }
    }

    /// A label that is yet to be placed.
    pub fn local(&mut self) -> Target {
        self.locals.push(0);
        Target::Local(self.locals.len() - 1)
    }

    /// Says that the next instruction may fault.
    pub fn guard(&mut self, recovery: Target) {
        self.recoveries.push((self.bytes.len(), recovery));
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

    pub fn finish(mut self, code: &dyn Code) -> Trampolines {
        let first_literal = self.bytes.len().next_multiple_of(8);
        self.bytes.resize(first_literal + 8 * self.literals.len(), TRAP);
        let place = |target: Target| match target {
            Target::Routine(routine) => {
                Place::Trampolines(offset_of!(Header, routines) + 8 * routine as usize)
            }
            Target::Local(index) => Place::Trampolines(self.locals[index]),
            Target::Literal(index) => Place::Trampolines(first_literal + 8 * index),
            Target::Original(at) | Target::Code(at) | Target::PastEntry(at) => {
                self.labels.get(&target).map_or(Place::Module(at), |&position| Place::Trampolines(position))
            }
        };
        let resolve =
            |&Relative { position, from, target }| Relative { position, from, target: place(target) };
        let literals = self
            .literals
            .iter()
            .zip((first_literal..).step_by(8))
            .map(|(&target, position)| (position, place(target)));
        let mut trampolines = Trampolines {
            relatives: self.relatives.iter().map(resolve).collect(),
            addresses: literals.chain([(offset_of!(Header, code), Place::Module(self.code))]).collect(),
            bytes: self.bytes,
            is_empty: self.regions.is_empty(),
        };
        trampolines.add_table(offset_of!(Header, origins), |block| {
            block.bytes.extend(self.origins.iter().flat_map(|origin| origin.to_bytes()));
        });
        trampolines.add_table(offset_of!(Header, recoveries), |block| {
            for &(load, recovery) in &self.recoveries {
                let Place::Trampolines(recovery) = place(recovery) else { continue };
                block.bytes.extend(
                    [load, recovery].into_iter().flat_map(|position| (position as u32).to_le_bytes()),
                );
            }
        });
        let mut patches: Vec<_> =
            self.regions.iter().flat_map(|&(region, detour, start)| patches(region, detour, start)).collect();
        patches.sort_by_key(|patch| patch.at);
        trampolines.add_table(offset_of!(Header, patches), |block| {
            patches.iter().for_each(|patch| block.add_patch(patch, code, self.code));
        });
        trampolines
    }
}

struct Patch {
    at: Offset,
    restart: Offset,
    bytes: Vec<u8>,
    /// How many of the bytes lead up to the end of a jump to a trampoline, and that trampoline's position.
    jump: Option<(usize, usize)>,
}

fn patches(region: Region, detour: Detour, trampoline: usize) -> impl Iterator<Item = Patch> {
    let (restart, length) = (region.start, region.end - region.start);
    let jump = |at, opcode, skipped| {
        let bytes = [vec![NOP; skipped], vec![opcode, 0, 0, 0, 0]].concat();
        Patch { at, restart, bytes, jump: Some((skipped + JUMP_SIZE, trampoline)) }
    };
    let (mut first, island) = match (region.link, detour) {
        (Link::Jump, Detour::Jump) => (jump(region.start, 0xe9, 0), None),
        (Link::Jump, Detour::Call) => (jump(region.start, 0xe8, length - JUMP_SIZE), None),
        (Link::Island(at), _) => {
            let bytes = vec![0xeb, at.0.wrapping_sub((region.start + SHORT_JUMP_SIZE).0) as u8];
            (Patch { at: region.start, restart, bytes, jump: None }, Some(jump(at, 0xe9, 0)))
        }
    };
    first.bytes.resize(first.bytes.len().max(length), TRAP);
    std::iter::once(first).chain(island)
}

/// A module's generated code and its patches, which fit any process.
pub struct Trampolines {
    bytes: Vec<u8>,
    relatives: Vec<Relative<Place>>,
    /// The positions that take a whole address.
    addresses: Vec<(usize, Place)>,
    is_empty: bool,
}

impl Trampolines {
    pub fn is_empty(&self) -> bool {
        self.is_empty
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    fn add_table(&mut self, field: usize, fill: impl FnOnce(&mut Self)) {
        let start = self.bytes.len();
        fill(self);
        let extent = [start, self.bytes.len() - start].map(|number| (number as u32).to_le_bytes());
        put(&mut self.bytes, field, extent.as_flattened());
    }

    fn add_patch(&mut self, patch: &Patch, code: &dyn Code, origin: Offset) {
        let numbers = [patch.at - origin, patch.restart - origin, patch.bytes.len()];
        self.bytes.extend(numbers.into_iter().flat_map(|number| (number as u32).to_le_bytes()));
        self.bytes.extend(code.bytes(patch.at..patch.at + patch.bytes.len()));
        self.relatives.extend(patch.jump.map(|(end, trampoline)| Relative {
            position: self.bytes.len() + end - 4,
            from: Place::Module(patch.at + end),
            target: Place::Trampolines(trampoline),
        }));
        self.bytes.extend(&patch.bytes);
    }

    /// The block as it must be at `address`, or nothing if some distance is too great.
    pub fn link(&self, bias: u64, address: u64, routines: &[u64; Routine::COUNT]) -> Option<Vec<u8>> {
        let locate = |place| match place {
            Place::Module(at) => bias.wrapping_add(at.0),
            Place::Trampolines(position) => address + position as u64,
        };
        let mut block = self.bytes.clone();
        put(&mut block, offset_of!(Header, routines), routines.map(u64::to_le_bytes).as_flattened());
        for &(position, place) in &self.addresses {
            put(&mut block, position, &locate(place).to_le_bytes());
        }
        for &Relative { position, from, target } in &self.relatives {
            let distance = i32::try_from(locate(target).wrapping_sub(locate(from)) as i64).ok()?;
            put(&mut block, position, &distance.to_le_bytes());
        }
        Some(block)
    }
}

fn put(bytes: &mut [u8], position: usize, value: &[u8]) {
    bytes[position..position + value.len()].copy_from_slice(value);
}
