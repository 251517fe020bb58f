//! Values really are where DWARF and a pasted signature place them.

mod generate;

use std::fs;

use generate::{Call, Leaf};
use itt_types::{BitField, Declarations, Function, Gone, Kind, Location, NoDebugInfo, Place, Target, Type};

use crate::support::*;

const FUNCTIONS: usize = 60;
/// The size of `struct State` in spy.h.
const STATE_SIZE: usize = 4352;

#[derive(Clone, Copy)]
struct State<'a>(&'a [u8]);

impl<'a> State<'a> {
    fn bytes_at(self, place: Place) -> &'a [u8] {
        match place {
            Place::General(number) => &self.0[8 * usize::from(number)..],
            Place::Vector(number) => &self.0[128 + 16 * usize::from(number - 17)..],
            Place::Stack(offset) => &self.0[256 + offset as usize..],
            other => panic!("{other:?} in a function that is not specialised"),
        }
    }

    fn word(self, place: Place) -> u64 {
        u64::from_le_bytes(*self.bytes_at(place).first_chunk().unwrap())
    }

    fn byte(self, location: &Location, offset: u64) -> Option<u8> {
        match location {
            Location::Pieces(pieces) => {
                let piece = pieces
                    .iter()
                    .find(|piece| (piece.offset..piece.offset + piece.size).contains(&offset))?;
                Some(self.bytes_at(piece.place)[(offset - piece.offset) as usize])
            }
            Location::Indirect(place) => {
                let above = self.word(*place).checked_sub(self.word(Place::General(7)))?;
                self.bytes_at(Place::Stack(0)).get((above + offset) as usize).copied()
            }
            Location::Gone(_) => None,
        }
    }

    fn read(self, ty: &Type, location: &Location, leaf: &Leaf) -> Option<Vec<u8>> {
        let (offset, bits) = follow(ty, &leaf.path);
        let bytes = |count: u64| {
            (offset..offset + count).map(|at| self.byte(location, at)).collect::<Option<Vec<_>>>()
        };
        let Some(BitField { shift, width }) = bits else { return bytes(leaf.bytes.len() as u64) };
        let unit = bytes((shift + width).div_ceil(8).into())?
            .iter()
            .rev()
            .fold(0, |all, &byte| all << 8 | u64::from(byte));
        Some(((unit >> shift) as u32 & ((1 << width) - 1)).to_le_bytes().to_vec())
    }
}

fn follow(ty: &Type, path: &str) -> (u64, Option<BitField>) {
    let (mut ty, mut offset, mut bits) = (ty.clone(), 0, None);
    for step in path.split(['.', '[', ']']).filter(|step| !step.is_empty()) {
        if let Kind::Array(array) = ty.kind() {
            offset += step.parse::<u64>().unwrap() * array.element.size().unwrap();
            ty = array.element.clone();
        } else {
            let member = member(&ty, step);
            (ty, offset, bits) = (member.ty, offset + member.offset, member.bits);
        }
    }
    (offset, bits)
}

/// Checks each value that has a place, and returns how many had none.
fn compare(function: &Function, call: &Call, states: &[u8], context: &str) -> usize {
    let (entry, exit) = (State(&states[..STATE_SIZE]), State(&states[STATE_SIZE..]));
    assert_eq!(function.parameters.len(), call.parameters.len());
    let parameters = function
        .parameters
        .iter()
        .zip(&call.parameters)
        .map(|(p, leaves)| (entry, &p.ty, &p.location, leaves));
    let values = parameters.chain([(exit, &function.result.ty, &function.result.location, &call.result)]);
    let mut unplaced = 0;
    for (index, (state, ty, location, leaves)) in values.enumerate() {
        if let Location::Gone(reason) = location {
            unplaced += usize::from(*reason != Gone::X87);
            continue;
        }
        for leaf in leaves {
            let found = state.read(ty, location, leaf);
            // A value that is traced through the prologue may be known only in part.
            if found.is_none() && matches!(location, Location::Pieces(_)) && context.ends_with("DWARF") {
                unplaced += 1;
                continue;
            }
            assert_eq!(
                found.as_ref(),
                Some(&leaf.bytes),
                "{context}: value {index}{} of {function} at {location:?}",
                leaf.path
            );
        }
    }
    unplaced
}

fn check(compiler: &str) {
    // Seed 3 passes a hidden reference on the stack, and seed 6 a packed union that looks aligned.
    for seed in [seed(), 3, 6] {
        check_seed(compiler, seed);
    }
}

fn check_seed(compiler: &str, seed: u64) {
    let generated = generate::generate(seed, compiler.contains("++"), FUNCTIONS);
    let declarations = Declarations::parse(&generated.types, Target::default(), &NoDebugInfo).unwrap();
    println!("{}", generated.types);
    let folder = Folder::new();
    fs::write(folder.path("calls.c"), &generated.source).unwrap();
    for level in ["-O0", "-O2"] {
        let states = folder.run(&format!("{compiler} -g -w {level} calls.c -o app; ./app"));
        assert_eq!(states.len(), FUNCTIONS * 2 * STATE_SIZE);
        let program = folder.program();
        let (mut values, mut unplaced) = (0, 0);
        for (call, states) in generated.calls.iter().zip(states.chunks(2 * STATE_SIZE)) {
            unplaced += compare(&program.function(&call.name), call, states, &format!("{level}, DWARF"));
            unplaced += compare(
                &declarations.signature(&call.signature).unwrap(),
                call,
                states,
                &format!("{level}, pasted"),
            );
            values += 2 * (call.parameters.len() + 1);
        }
        assert!(unplaced * 10 < values, "{level}: {unplaced} of {values} values have no place");
    }
}

#[test]
fn c_from_gcc() {
    check("gcc");
}

#[test]
fn c_from_clang() {
    check("clang");
}

#[test]
fn cxx_from_gcc() {
    check("g++");
}

#[test]
fn cxx_from_clang() {
    check("clang++");
}
