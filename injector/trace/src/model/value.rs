//! Captured values, and how they read as text and as JSON.

use std::fmt::{self, Write};

use serde::{Serialize, Serializer};

use super::Key;

/// Ends a text or a list that was cut.
const CUT_MARK: &str = "…";

/// A named value on a task, frame or marker.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Arg<'a> {
    pub key: Key,
    pub value: Value<'a>,
    /// Only the start of the text, bytes or array was captured.
    pub cut: bool,
}

/// A captured value. A trace gives it back as a viewer shows it: every array as a `List`, and
/// `Bytes`, `Unreadable`, `Null` and the mark of a cut as `Text`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Unsigned(u64),
    Signed(i64),
    Real(f64),
    Bool(bool),
    Pointer(u64),
    /// NUL, and bytes that are not UTF-8, are shown as `\xNN`.
    Text(&'a [u8]),
    /// Shown in hexadecimal.
    Bytes(&'a [u8]),
    /// Little-endian numbers, as they lay in the program's memory.
    Array(NumberType, &'a [u8]),
    List(&'a [Value<'a>]),
    /// The names of the callers, innermost first.
    Stack(&'a [&'a str]),
    Unreadable,
    /// A string whose pointer was null.
    Null,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberType {
    U64,
    S64,
    U32,
    S32,
    U16,
    S16,
    U8,
    S8,
    Float,
    Double,
}

impl NumberType {
    pub fn size(self) -> usize {
        match self {
            NumberType::U64 | NumberType::S64 | NumberType::Double => 8,
            NumberType::U32 | NumberType::S32 | NumberType::Float => 4,
            NumberType::U16 | NumberType::S16 => 2,
            NumberType::U8 | NumberType::S8 => 1,
        }
    }

    /// The number of this type in the low bits of `bits`.
    #[inline]
    pub fn value(self, bits: u64) -> Value<'static> {
        match self {
            NumberType::U64 => Value::Unsigned(bits),
            NumberType::S64 => Value::Signed(bits as i64),
            NumberType::U32 => Value::Unsigned((bits as u32).into()),
            NumberType::S32 => Value::Signed((bits as i32).into()),
            NumberType::U16 => Value::Unsigned((bits as u16).into()),
            NumberType::S16 => Value::Signed((bits as i16).into()),
            NumberType::U8 => Value::Unsigned((bits as u8).into()),
            NumberType::S8 => Value::Signed((bits as i8).into()),
            NumberType::Float => Value::Real(f32::from_bits(bits as u32).into()),
            NumberType::Double => Value::Real(f64::from_bits(bits)),
        }
    }
}

impl<'a> Value<'a> {
    /// The element at `index` of an array, list or stack.
    fn element(self, index: usize) -> Option<Value<'a>> {
        match self {
            Value::Array(number_type, bytes) => {
                let element = bytes.chunks_exact(number_type.size()).nth(index)?;
                Some(number_type.value(element.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))))
            }
            Value::List(values) => values.get(index).copied(),
            Value::Stack(names) => names.get(index).map(|name| Value::Text(name.as_bytes())),
            _ => None,
        }
    }
}

impl<'a> Arg<'a> {
    #[inline]
    pub fn new(key: Key, value: Value<'a>) -> Arg<'a> {
        Arg { key, value, cut: false }
    }

    /// The elements of an array, list or stack, followed by the mark of a cut.
    pub(crate) fn elements(self) -> Option<impl Iterator<Item = Arg<'a>>> {
        matches!(self.value, Value::Array(..) | Value::List(_) | Value::Stack(_)).then(|| {
            let mark = self.cut.then_some(Value::Text(CUT_MARK.as_bytes()));
            let values = (0..).map_while(move |index| self.value.element(index));
            values.chain(mark).map(move |value| Arg::new(self.key, value))
        })
    }
}

/// The value, without its key.
impl fmt::Display for Arg<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.value {
            Value::Unsigned(number) => write!(out, "{number}"),
            Value::Signed(number) => write!(out, "{number}"),
            Value::Real(number) => write!(out, "{number:?}"),
            Value::Bool(truth) => write!(out, "{truth}"),
            Value::Pointer(address) => write!(out, "{address:#x}"),
            Value::Unreadable => out.write_str("<unreadable>"),
            Value::Null => out.write_str("<null>"),
            Value::Text(bytes) => {
                write_text(bytes, out)?;
                out.write_str(if self.cut { CUT_MARK } else { "" })
            }
            Value::Bytes(bytes) => {
                bytes.iter().try_for_each(|byte| write!(out, "{byte:02x}"))?;
                out.write_str(if self.cut { CUT_MARK } else { "" })
            }
            Value::Array(..) | Value::List(_) | Value::Stack(_) => {
                out.write_char('[')?;
                for (index, element) in self.elements().into_iter().flatten().enumerate() {
                    write!(out, "{}{element}", if index == 0 { "" } else { ", " })?;
                }
                out.write_char(']')
            }
        }
    }
}

fn write_text(bytes: &[u8], out: &mut fmt::Formatter) -> fmt::Result {
    for chunk in bytes.utf8_chunks() {
        for (index, piece) in chunk.valid().split('\0').enumerate() {
            if index > 0 {
                out.write_str("\\x00")?;
            }
            out.write_str(piece)?;
        }
        chunk.invalid().iter().try_for_each(|byte| write!(out, "\\x{byte:02x}"))?;
    }
    Ok(())
}

/// The value, without its key. What JSON has no type for becomes a string.
impl Serialize for Arg<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.value {
            Value::Unsigned(number) => serializer.serialize_u64(number),
            Value::Signed(number) => serializer.serialize_i64(number),
            Value::Real(number) if number.is_finite() => serializer.serialize_f64(number),
            Value::Bool(truth) => serializer.serialize_bool(truth),
            _ => match self.elements() {
                Some(elements) => serializer.collect_seq(elements),
                None => serializer.collect_str(self),
            },
        }
    }
}
