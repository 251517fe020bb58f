//! The System V x86-64 convention.
//!
//! Where compilers differ, every reading is followed, and a value has a place only if all of them agree.

mod classify;

use classify::{Class, Mode};

use super::Placement;
use crate::{Gone, Location, Piece, Place, Prototype, Type};

/// rdi, rsi, rdx, rcx, r8, r9.
const INTEGER_PARAMETERS: [u16; 6] = [5, 4, 1, 2, 8, 9];
const VECTOR_PARAMETERS: [u16; 8] = [17, 18, 19, 20, 21, 22, 23, 24];
/// rax, rdx.
const INTEGER_RESULTS: [u16; 2] = [0, 1];
const VECTOR_RESULTS: [u16; 2] = [17, 18];
const RETURN_ADDRESS_SIZE: u64 = 8;
/// Beyond this many readings of one prototype, the remaining parameters are given up.
const MAX_READINGS: usize = 64;

const UNKNOWN: Location = Location::Gone(Gone::UnknownLayout);

pub fn place(prototype: &Prototype) -> Placement {
    let (result, mut readings) = place_result(&prototype.result);
    let parameters = prototype.parameters.iter().map(|ty| place_parameter(ty, &mut readings)).collect();
    Placement { parameters, result }
}

/// The result's place, and what is free for the parameters in each reading.
fn place_result(ty: &Type) -> (Location, Vec<Free>) {
    let plain = Free { integers: &INTEGER_PARAMETERS, vectors: &VECTOR_PARAMETERS, stack_used: 0 };
    let after_hidden_pointer = Free { integers: &INTEGER_PARAMETERS[1..], ..plain };
    let Some(modes) = classify::modes(ty) else { return (UNKNOWN, vec![plain, after_hidden_pointer]) };
    let outcomes = modes.iter().filter_map(|mode| match mode {
        Mode::Registers(classes) => {
            let mut free = Free { integers: &INTEGER_RESULTS, vectors: &VECTOR_RESULTS, stack_used: 0 };
            Some((free.take_registers(classes, ty.size().unwrap_or(0)).unwrap_or(UNKNOWN), plain))
        }
        Mode::X87 => Some((Location::Gone(Gone::X87), plain)),
        // The function hands the hidden pointer back in rax.
        Mode::Memory | Mode::Reference => {
            Some((Location::Indirect(Place::General(INTEGER_RESULTS[0])), after_hidden_pointer))
        }
        Mode::TwoWords => None,
    });
    agree(outcomes.collect())
}

fn place_parameter(ty: &Type, readings: &mut Vec<Free>) -> Location {
    let modes = classify::modes(ty).unwrap_or_default();
    let outcomes = readings.iter().flat_map(|free| {
        modes.iter().map(move |mode| {
            let mut free = *free;
            free.take(ty, mode).map(|location| (location, free))
        })
    });
    let (location, next) = agree(outcomes.collect::<Option<_>>().unwrap_or_default());
    *readings = next;
    location
}

/// The location that all outcomes share, and their distinct states. No state means that nothing more is known.
fn agree(outcomes: Vec<(Location, Free)>) -> (Location, Vec<Free>) {
    let (mut locations, mut states): (Vec<_>, Vec<_>) = outcomes.into_iter().unzip();
    locations.dedup();
    states.sort_unstable();
    states.dedup();
    if states.len() > MAX_READINGS {
        states.clear();
    }
    (if locations.len() == 1 { locations.remove(0) } else { UNKNOWN }, states)
}

/// The registers and stack that earlier values have left.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Free {
    integers: &'static [u16],
    vectors: &'static [u16],
    stack_used: u64,
}

impl Free {
    fn take(&mut self, ty: &Type, mode: &Mode) -> Option<Location> {
        let size = ty.size()?;
        match mode {
            Mode::Reference => return self.take_word().map(Location::Indirect),
            Mode::TwoWords => {
                return Some(match (self.take_word()?, self.take_word()?) {
                    (low @ Place::Stack(_), _) => Location::whole(low, size),
                    (low, high) => Location::Pieces(vec![
                        Piece { offset: 0, size: 8, place: low },
                        Piece { offset: 8, size: 8, place: high },
                    ]),
                });
            }
            Mode::Registers(classes) => {
                if let Some(location) = self.take_registers(classes, size) {
                    return Some(location);
                }
            }
            Mode::Memory | Mode::X87 => {}
        }
        Some(Location::whole(self.take_stack(size, ty.alignment())?, size))
    }

    /// Takes nothing unless every eightbyte gets a register.
    fn take_registers(&mut self, classes: &[Class], total_size: u64) -> Option<Location> {
        let mut free = *self;
        let mut pieces = Vec::<Piece>::new();
        for (class, offset) in classes.iter().zip((0..).step_by(8)) {
            let size = (total_size - offset).min(8);
            let place = match class {
                Class::Integer => Place::General(*free.integers.split_off_first()?),
                Class::Sse => Place::Vector(*free.vectors.split_off_first()?),
                Class::SseUp => {
                    pieces.last_mut()?.size += size;
                    continue;
                }
                _ => continue,
            };
            pieces.push(Piece { offset, size, place });
        }
        *self = free;
        Some(Location::Pieces(pieces))
    }

    fn take_word(&mut self) -> Option<Place> {
        match self.integers.split_off_first() {
            Some(&register) => Some(Place::General(register)),
            None => self.take_stack(8, 8),
        }
    }

    fn take_stack(&mut self, size: u64, alignment: u64) -> Option<Place> {
        let start = self.stack_used.checked_next_multiple_of(alignment.max(8))?;
        self.stack_used = start.checked_add(size)?;
        self.stack_used = self.stack_used.checked_next_multiple_of(8)?;
        Some(Place::Stack(start.checked_add(RETURN_ADDRESS_SIZE)?))
    }
}
