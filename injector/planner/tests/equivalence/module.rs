//! Random functions that are hard to patch: short, tightly packed, and full of jumps.

use itt_symbols::{Code, Offset, Unit, UnwindInfo};
use proptest::prelude::*;

pub const START: u64 = 0x1000;
/// What instructions with a memory operand read. A jump through it goes to [`EXTERNAL`].
pub const SLOT: u64 = 0x9000;
pub const EXTERNAL: u64 = 0xa000;

#[derive(Clone, Debug)]
enum Step {
    Plain(&'static [u8]),
    /// The bytes before and after a distance to [`SLOT`].
    ReadSlot(&'static [u8], &'static [u8]),
    /// Each number picks among the steps of the function, or among the later functions.
    Branch {
        to: usize,
        long: bool,
    },
    JumpAhead(usize),
    Call(usize),
    TailCall {
        to: usize,
        conditional: bool,
    },
    JumpThroughSlot,
    Return,
}

fn any_step() -> impl Strategy<Value = Step> {
    let plain: &[&[u8]] =
        &[&[0xfc], &[0x89, 0xf8], &[0x8d, 0x47, 1], &[0x48, 0x83, 0xc0, 2], &[0xb8, 1, 2, 3, 4]];
    prop_oneof![
        8 => prop::sample::select(plain).prop_map(Step::Plain),
        1 => Just(Step::ReadSlot(&[0x8b, 0x05], &[])),
        1 => Just(Step::ReadSlot(&[0x83, 0x3d], &[42])),
        4 => (any::<usize>(), any::<bool>()).prop_map(|(to, long)| Step::Branch { to, long }),
        1 => any::<usize>().prop_map(Step::JumpAhead),
        2 => any::<usize>().prop_map(Step::Call),
        1 => (any::<usize>(), any::<bool>()).prop_map(|(to, conditional)| Step::TailCall { to, conditional }),
        1 => Just(Step::JumpThroughSlot),
        2 => Just(Step::Return),
    ]
}

pub fn any_module() -> impl Strategy<Value = Module> {
    let function = (prop::collection::vec(any_step(), 0..14), prop_oneof![Just(0usize), 0..12usize]);
    prop::collection::vec(function, 1..6).prop_map(|mut functions| {
        functions.iter_mut().for_each(|(steps, _)| steps.push(Step::Return));
        // Sizes do not depend on addresses, so the first pass finds them all.
        let unknown: Vec<_> = functions.iter().map(|(steps, _)| vec![0; steps.len()]).collect();
        assemble(&functions, &assemble(&functions, &unknown).1).0
    })
}

fn assemble(functions: &[(Vec<Step>, usize)], addresses: &[Vec<u64>]) -> (Module, Vec<Vec<u64>>) {
    let (mut bytes, mut units, mut found) = (Vec::new(), Vec::new(), Vec::new());
    for (index, (steps, padding)) in functions.iter().enumerate() {
        let (own, later) = (&addresses[index], &addresses[index + 1..]);
        let callee = |to: usize| later.get(to % later.len().max(1)).map(|steps| steps[0]);
        let mut starts = Vec::new();
        for (position, step) in steps.iter().enumerate() {
            let at = START + bytes.len() as u64;
            starts.push(at);
            let relative = |head: &[u8], size: usize, tail: &[u8], target: u64| {
                let end = at + (head.len() + size + tail.len()) as u64;
                [head, &target.wrapping_sub(end).to_le_bytes()[..size], tail].concat()
            };
            bytes.extend(match *step {
                Step::Plain(bytes) => bytes.to_vec(),
                Step::ReadSlot(head, tail) => relative(head, 4, tail, SLOT),
                Step::Branch { to, long: true } => relative(&[0x0f, 0x84], 4, &[], own[to % own.len()]),
                Step::Branch { to, long: false } => relative(&[0x75], 1, &[], own[to % own.len()]),
                Step::JumpAhead(to) => {
                    relative(&[0xeb], 1, &[], own[position + 1 + to % (own.len() - position - 1)])
                }
                Step::Call(to) => callee(to).map_or(vec![0xfc], |to| relative(&[0xe8], 4, &[], to)),
                Step::TailCall { to, conditional } => {
                    let head: &[u8] = if conditional { &[0x0f, 0x85] } else { &[0xe9] };
                    callee(to).map_or(vec![0xfc], |to| relative(head, 4, &[], to))
                }
                Step::JumpThroughSlot => relative(&[0xff, 0x25], 4, &[], SLOT),
                Step::Return => vec![0xc3],
            });
        }
        let end = Offset(START) + bytes.len();
        bytes.resize(bytes.len() + padding, 0x90);
        units.push(Unit { start: Offset(starts[0]), end, limit: end + *padding, cold: false });
        found.push(starts);
    }
    (Module::new(bytes, units), found)
}

#[derive(Clone, Debug)]
pub struct Module {
    pub bytes: Vec<u8>,
    units: Vec<Unit>,
    starts: Vec<Offset>,
}

impl Module {
    fn new(bytes: Vec<u8>, units: Vec<Unit>) -> Self {
        Self { bytes, starts: units.iter().map(|unit| unit.start).collect(), units }
    }

    /// Divides the bytes into functions at these places.
    pub fn cut(bytes: Vec<u8>, cuts: [u8; 4]) -> Self {
        let mut bounds: Vec<_> =
            cuts.iter().map(|&cut| usize::from(cut) % bytes.len()).chain([0, bytes.len()]).collect();
        bounds.sort_unstable();
        bounds.dedup();
        let unit = |&[start, end]: &[usize; 2]| Unit {
            start: Offset(START) + start,
            end: Offset(START) + end,
            limit: Offset(START) + end,
            cold: false,
        };
        Self::new(bytes, bounds.array_windows().map(unit).collect())
    }
}

impl Code for Module {
    fn units(&self) -> &[Unit] {
        &self.units
    }

    fn bytes_from(&self, at: Offset) -> &[u8] {
        self.bytes.get(at.0.wrapping_sub(START) as usize..).unwrap_or_default()
    }

    fn unwind_info(&self, _: &Unit) -> UnwindInfo {
        UnwindInfo::default()
    }

    fn pointer_at(&self, _: Offset) -> Option<Offset> {
        None
    }

    fn named_places(&self) -> &[Offset] {
        &self.starts
    }

    fn slot_for(&self, _: Offset) -> Option<Offset> {
        None
    }

    fn import_at(&self, _: Offset) -> Option<&str> {
        None
    }
}
