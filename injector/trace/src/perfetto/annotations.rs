//! Arguments as Perfetto's debug annotations, in both directions.

use std::fmt::Write;

use smallvec::SmallVec;

use super::fields::{annotation, event};
use super::wire::{Buffer, Cursor, Encode};
use crate::reader::Replay;
use crate::{Arg, Damage, Ending, FrameType, Key, Sink, Value, names};

const ENDED: u64 = 1;
const SLOW: u64 = 2;
const FRAME: u64 = 3;
const FRAME_TYPE: u64 = 4;
const FIRST_KEY: u64 = 8;

pub const BUILT_IN_NAMES: [(u64, &str); 4] =
    [(ENDED, names::ENDED), (SLOW, names::SLOW), (FRAME, names::FRAME), (FRAME_TYPE, names::FRAME_TYPE)];

#[inline]
pub fn key_id(key: Key) -> u64 {
    u64::from(key.0) + FIRST_KEY
}

/// The annotations of one event.
#[derive(Clone, Copy)]
pub struct Annotations<'a> {
    pub args: &'a [Arg<'a>],
    pub ending: Ending,
    pub slow: bool,
    pub frame: Option<(u64, FrameType)>,
}

impl<'a> Annotations<'a> {
    pub const NONE: Annotations<'static> =
        Annotations { args: &[], ending: Ending::Returned, slow: false, frame: None };

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.only_numbers(0).is_some()
    }

    /// The arguments, if there is nothing but up to `limit` numbers.
    #[inline(always)]
    pub fn only_numbers(&self, limit: usize) -> Option<&'a [Arg<'a>]> {
        let is_number = |arg: &Arg| {
            matches!(
                arg.value,
                Value::Unsigned(_) | Value::Signed(_) | Value::Pointer(_) | Value::Real(_) | Value::Bool(_)
            )
        };
        let has_built_in = self.ending != Ending::Returned || self.slow || self.frame.is_some();
        (!has_built_in && self.args.len() <= limit && self.args.iter().all(is_number)).then_some(self.args)
    }

    pub fn write(&self, out: &mut Buffer) {
        for arg in self.args {
            write_annotation(out, key_id(arg.key), |out| write_value(out, arg));
        }
        if let Some(ending) = self.ending.name() {
            write_annotation(out, ENDED, |out| out.bytes(annotation::TEXT, ending));
        }
        if self.slow {
            write_annotation(out, SLOW, |out| out.id(annotation::BOOL, 1));
        }
        if let Some((number, frame_type)) = self.frame {
            write_annotation(out, FRAME, |out| out.number(annotation::UNSIGNED, number));
            write_annotation(out, FRAME_TYPE, |out| out.bytes(annotation::TEXT, frame_type.name()));
        }
    }
}

#[inline(always)]
pub fn write_numbers(out: &mut impl Encode, numbers: &[Arg]) {
    for arg in numbers {
        let start = out.open_message(event::ANNOTATION);
        out.id(annotation::NAME_ID, key_id(arg.key));
        write_number(out, &arg.value);
        out.close_message(start);
    }
}

#[inline(always)]
fn write_annotation(out: &mut Buffer, name_id: u64, write_value: impl FnOnce(&mut Buffer)) {
    out.message(event::ANNOTATION, |out| {
        out.id(annotation::NAME_ID, name_id);
        write_value(out);
    });
}

#[inline(always)]
fn write_value(out: &mut Buffer, arg: &Arg) {
    if !write_number(out, &arg.value) {
        write_compound(out, arg);
    }
}

#[inline(always)]
fn write_number(out: &mut impl Encode, value: &Value) -> bool {
    match *value {
        Value::Unsigned(number) => out.number(annotation::UNSIGNED, number),
        Value::Signed(number) => out.number(annotation::SIGNED, number as u64),
        Value::Pointer(address) => out.number(annotation::POINTER, address),
        Value::Real(number) => out.real(annotation::REAL, number),
        Value::Bool(truth) => out.id(annotation::BOOL, truth.into()),
        _ => return false,
    }
    true
}

fn write_compound(out: &mut Buffer, arg: &Arg) {
    let Some(elements) = arg.elements() else { return write_text(out, arg) };
    let before = out.len();
    for element in elements {
        out.message(annotation::ELEMENT, |out| {
            if !write_number(out, &element.value) {
                write_text(out, &element);
            }
        });
    }
    // Perfetto has no empty array.
    if out.len() == before {
        write_text(out, arg);
    }
}

fn write_text(out: &mut Buffer, arg: &Arg) {
    out.message(annotation::TEXT, |out| write!(out, "{arg}").expect("a buffer takes any text"));
}

/// Reads the annotations that remain of an event, and gives them to `deliver`.
pub fn read<S: Sink>(
    mut event: Cursor,
    replay: &mut Replay<S>,
    deliver: impl FnOnce(&mut S, Annotations) -> Result<(), Damage>,
) -> Result<(), Damage> {
    let mut found = Annotations::NONE;
    let mut frame_number = 0;
    let mut lists = Vec::new();
    let mut args = SmallVec::<[Arg; 8]>::new();
    while let Some(mut annotation) = event.message(event::ANNOTATION) {
        match (annotation.id(annotation::NAME_ID), read_scalar(&mut annotation)) {
            (Some(id @ FIRST_KEY..), scalar) => {
                if scalar.is_none() {
                    lists.push((args.len(), read_elements(&mut annotation)?));
                }
                args.push(Arg::new(replay.key(id - FIRST_KEY)?, scalar.unwrap_or(Value::List(&[]))));
            }
            (Some(ENDED), Some(Value::Text(text))) => {
                let endings = [Ending::Unwound, Ending::Unfinished, Ending::TailCall];
                let named = endings.into_iter().find(|ending| ending.name().map(str::as_bytes) == Some(text));
                found.ending = named.ok_or(Damage::Malformed)?;
            }
            (Some(SLOW), Some(Value::Bool(slow))) => found.slow = slow,
            (Some(FRAME), Some(Value::Unsigned(number))) => frame_number = number,
            (Some(FRAME_TYPE), Some(Value::Text(text))) => {
                let types = [FrameType::Slow, FrameType::Good, FrameType::Fast];
                let named = types.into_iter().find(|frame_type| frame_type.name().as_bytes() == text);
                found.frame = named.map(|frame_type| (frame_number, frame_type));
            }
            _ => return Err(Damage::Malformed),
        }
        annotation.end()?;
    }
    event.end()?;
    for (index, elements) in &lists {
        args[*index].value = Value::List(elements);
    }
    deliver(replay.sink, Annotations { args: &args, ..found })
}

#[inline(always)]
fn read_scalar<'a>(value: &mut Cursor<'a>) -> Option<Value<'a>> {
    // A chain of `or_else` would not be inlined, and take three times as long.
    Some(if let Some(number) = value.number(annotation::UNSIGNED) {
        Value::Unsigned(number)
    } else if let Some(number) = value.number(annotation::SIGNED) {
        Value::Signed(number as i64)
    } else if let Some(address) = value.number(annotation::POINTER) {
        Value::Pointer(address)
    } else if let Some(text) = value.bytes(annotation::TEXT) {
        Value::Text(text)
    } else if let Some(number) = value.real(annotation::REAL) {
        Value::Real(number)
    } else {
        Value::Bool(value.id(annotation::BOOL)? != 0)
    })
}

fn read_elements<'a>(list: &mut Cursor<'a>) -> Result<Vec<Value<'a>>, Damage> {
    std::iter::from_fn(|| list.message(annotation::ELEMENT))
        .map(|mut element| read_scalar(&mut element).ok_or(Damage::Malformed))
        .collect()
}
