//! Reads a rule's values out of its hook's records.

use bumpalo::Bump;
use itt_abi::scripts::Blob;
use itt_planner::{Item, mask_words};
use itt_rules::{Ir, Moment, Names, Scalar};
use itt_trace::{Arg, Nanos, Number, NumberType, Value};
use smallvec::SmallVec;

use super::usage::Usage;
use crate::hooks::program::{CaptureReader, Field, Form};

/// A blob's word has its length and flags. Above them goes its place among the record's bytes.
const BLOB_START_SHIFT: u32 = 35;

/// The body of one record, with its blobs.
#[derive(Clone, Default)]
pub struct Values {
    words: SmallVec<[u64; 4]>,
    items: usize,
    bytes: Vec<u8>,
}

impl Values {
    /// `pieces` ends in this record's blobs. Anything before them is from a probe that was abandoned.
    #[inline]
    pub fn new(body: &[u64], items: &[Item], pieces: impl FnOnce() -> Vec<u8>) -> Self {
        let mut values = Self { words: SmallVec::from_slice(body), items: items.len(), bytes: Vec::new() };
        if items.iter().any(|item| matches!(item, Item::Blob { .. })) {
            values.bytes = pieces();
            let mut end = values.bytes.len() as u64;
            let words = values.words[mask_words(items.len())..].iter_mut().zip(items).rev();
            for (word, _) in words.filter(|(_, item)| matches!(item, Item::Blob { .. })) {
                let start = end.checked_sub(u64::from(*word as u32));
                end = start.unwrap_or(0);
                *word = start.map_or(Blob::FAULTED, |start| {
                    *word & ((1 << BLOB_START_SHIFT) - 1) | start << BLOB_START_SHIFT
                });
            }
        }
        values
    }

    /// Nothing if it was unreadable.
    #[inline]
    pub fn word(&self, item: usize) -> Option<u64> {
        let readable = self.words.get(item / 64)? >> (item % 64) & 1 == 0;
        self.words.get(mask_words(self.items) + item).copied().filter(|_| readable)
    }

    /// The bytes, and whether there were more.
    pub fn blob(&self, item: usize) -> Result<(&[u8], bool), Value<'static>> {
        let word = self.word(item).filter(|word| word & Blob::FAULTED == 0).ok_or(Value::Unreadable)?;
        let bytes = self
            .bytes
            .get((word >> BLOB_START_SHIFT) as usize..)
            .and_then(|rest| rest.get(..word as u32 as usize));
        if word & Blob::NULL != 0 {
            Err(Value::Null)
        } else {
            Ok((bytes.ok_or(Value::Unreadable)?, word & Blob::CUT != 0))
        }
    }
}

/// What one rule has of one call.
#[derive(Clone)]
pub struct Captured {
    pub usage: &'static Usage,
    pub entry: Values,
    /// Empty, and so unreadable, unless the call has returned.
    pub exit: Values,
    pub duration: Nanos,
}

impl Captured {
    pub fn bare(usage: &'static Usage) -> Self {
        Self { usage, entry: Values::default(), exit: Values::default(), duration: Nanos(0) }
    }

    fn values(&self, at: Moment) -> &Values {
        if at == Moment::Entry { &self.entry } else { &self.exit }
    }

    pub fn field(&self, field: &Field) -> Option<u64> {
        self.evaluate(self.values(field.at), &field.value)
    }

    #[inline]
    fn evaluate(&self, values: &Values, expression: &Ir) -> Option<u64> {
        if let &Ir::Saved(item) = expression { values.word(item) } else { self.compute(values, expression) }
    }

    fn compute(&self, values: &Values, expression: &Ir) -> Option<u64> {
        let value = |operand| self.evaluate(values, operand);
        match expression {
            &Ir::Constant(constant) => Some(constant),
            Ir::Duration => Some(self.duration.0),
            Ir::Unary(operation, operand) => Some(operation.apply(value(operand)?)),
            Ir::Binary(operation, left, right) => operation.apply(value(left)?, value(right)?),
            Ir::Select { condition, then, otherwise } => {
                value(if value(condition)? != 0 { then } else { otherwise })
            }
            _ => None,
        }
    }

    pub fn args<'a>(&'a self, arena: &'a Bump) -> impl Iterator<Item = Arg<'a>> {
        self.usage.reader.captures.iter().zip(&self.usage.keys).map(move |(capture, &key)| {
            let (value, cut) = self.value(capture, arena).unwrap_or_else(|absent| (absent, false));
            Arg { key, value, cut }
        })
    }

    #[inline]
    fn value<'a>(
        &'a self,
        capture: &'a CaptureReader,
        arena: &'a Bump,
    ) -> Result<(Value<'a>, bool), Value<'static>> {
        let (values, names) = (self.values(capture.at), capture.names.as_ref());
        let word = |scalar, expression| {
            self.evaluate(values, expression).map_or(Value::Unreadable, |bits| named(scalar, bits, names))
        };
        let non_text = |item| values.blob(item).map_err(|_| Value::Unreadable);
        Ok(match capture.form {
            Form::Scalar(scalar, ref expression) => (word(scalar, expression), false),
            Form::List(scalar, ref expressions) => (
                Value::List(
                    arena
                        .alloc_slice_fill_iter(expressions.iter().map(|expression| word(scalar, expression))),
                ),
                false,
            ),
            Form::Array(scalar, item) => {
                let (bytes, cut) = non_text(item)?;
                let listed = || {
                    Value::List(arena.alloc_slice_fill_iter(
                        elements(scalar, bytes).map(|bits| named(scalar, bits, names)),
                    ))
                };
                (
                    number_type(scalar)
                        .filter(|_| names.is_none())
                        .map_or_else(listed, |kind| Value::Array(kind, bytes)),
                    cut,
                )
            }
            Form::Bytes(item) => non_text(item).map(|(bytes, cut)| (Value::Bytes(bytes), cut))?,
            Form::Text { unit: 1, item } => {
                values.blob(item).map(|(bytes, cut)| (Value::Text(bytes), cut))?
            }
            Form::Text { unit, item } => {
                let (bytes, cut) = values.blob(item)?;
                (Value::Text(arena.alloc_str(&widen(unit, bytes)).as_bytes()), cut)
            }
        })
    }

    /// A counter's or histogram's numbers, and whether there were more. Nothing if they were unreadable.
    pub fn numbers(&self, capture: &CaptureReader) -> Option<(SmallVec<[Number; 1]>, bool)> {
        let values = self.values(capture.at);
        match capture.form {
            Form::Scalar(scalar, ref expression) => {
                Some(([number(scalar, self.evaluate(values, expression)?)].into(), false))
            }
            Form::Array(scalar, item) => {
                let (bytes, cut) = values.blob(item).ok()?;
                Some((elements(scalar, bytes).map(|bits| number(scalar, bits)).collect(), cut))
            }
            _ => None,
        }
    }
}

fn elements(scalar: Scalar, bytes: &[u8]) -> impl ExactSizeIterator<Item = u64> {
    bytes
        .chunks_exact(scalar.size().into())
        .map(|element| element.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
}

fn widen(unit: u8, bytes: &[u8]) -> String {
    if unit == 2 {
        return String::from_utf16_lossy(&bytemuck::pod_collect_to_vec(bytes));
    }
    elements(Scalar::U32, bytes)
        .map(|code| char::from_u32(code as u32).unwrap_or(char::REPLACEMENT_CHARACTER))
        .collect()
}

#[inline]
fn number_type(scalar: Scalar) -> Option<NumberType> {
    Some(match scalar {
        Scalar::U64 => NumberType::U64,
        Scalar::S64 => NumberType::S64,
        Scalar::U32 => NumberType::U32,
        Scalar::S32 => NumberType::S32,
        Scalar::U16 => NumberType::U16,
        Scalar::S16 => NumberType::S16,
        Scalar::U8 => NumberType::U8,
        Scalar::S8 => NumberType::S8,
        Scalar::Float => NumberType::Float,
        Scalar::Double => NumberType::Double,
        Scalar::Bool | Scalar::Pointer => return None,
    })
}

#[inline]
fn plain(scalar: Scalar, bits: u64) -> Value<'static> {
    match number_type(scalar) {
        Some(kind) => kind.value(bits),
        None if scalar == Scalar::Bool => Value::Bool(bits != 0),
        None => Value::Pointer(bits),
    }
}

#[inline]
fn named(scalar: Scalar, bits: u64, names: Option<&Names>) -> Value<'_> {
    let value = plain(scalar, bits);
    let extended = if let Value::Signed(signed) = value { signed as u64 } else { bits };
    let name = names.and_then(|names| names.by_value.get(&extended).or(names.otherwise.as_ref()));
    name.map_or(value, |name| Value::Text(name.as_bytes()))
}

fn number(scalar: Scalar, bits: u64) -> Number {
    match plain(scalar, bits) {
        Value::Signed(signed) => signed.into(),
        Value::Real(real) => Number::Real(real),
        _ => bits.into(),
    }
}
