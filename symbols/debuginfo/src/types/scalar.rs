//! Numbers, characters and enums.

use gimli::{AttributeValue, DwAte, constants as dw};
use itt_types::{Enum, Enumerator, FloatFormat, Kind, Type};

use crate::dwarf::Entry;
use crate::error::{Error, Result};

const CHARACTER_NAMES: [&str; 5] = ["char", "wchar_t", "char8_t", "char16_t", "char32_t"];

pub fn base(entry: &Entry) -> Result<Kind> {
    let size = entry.number(dw::DW_AT_byte_size).unwrap_or(0);
    let name = entry.name()?.unwrap_or_default();
    let integer = |signed| match size {
        1 | 2 | 4 if CHARACTER_NAMES.contains(&name.as_str()) => Some(Kind::Char { size, signed }),
        1 | 2 | 4 | 8 | 16 if !name.contains("BitInt") => Some(Kind::Integer { size, signed }),
        _ => None,
    };
    let float = |size| match size {
        2 if !name.contains("bf16") => Some(FloatFormat::Half),
        4 => Some(FloatFormat::Single),
        8 => Some(FloatFormat::Double),
        16 if name.contains("128") => Some(FloatFormat::Quad),
        16 => Some(FloatFormat::X87),
        _ => None,
    };
    let kind = match DwAte(entry.number(dw::DW_AT_encoding).unwrap_or(0) as u8) {
        dw::DW_ATE_boolean if size == 1 => Some(Kind::Bool),
        dw::DW_ATE_signed | dw::DW_ATE_signed_char => integer(true),
        dw::DW_ATE_unsigned | dw::DW_ATE_unsigned_char | dw::DW_ATE_UTF => integer(false),
        dw::DW_ATE_float => float(size).map(Kind::Float),
        dw::DW_ATE_complex_float => float(size / 2).map(Kind::Complex),
        _ => None,
    };
    Ok(kind.unwrap_or(Kind::Opaque { size }))
}

/// In C the wide characters are typedefs of integers.
pub fn typedef(name: &str, target: &Type) -> Type {
    match *target.kind() {
        Kind::Integer { size, signed } if CHARACTER_NAMES.contains(&name) => {
            Type::named(name, Kind::Char { size, signed })
        }
        _ => target.alias(name),
    }
}

/// `underlying` is `void` if the entry names no type.
pub fn enumeration(entry: &Entry, underlying: &Type) -> Result<Kind> {
    let size = entry.number(dw::DW_AT_byte_size).or(underlying.size()).unwrap_or(0);
    match size {
        1 | 2 | 4 | 8 | 16 => {}
        // Rust's enums of one variant take no room.
        0 => return Ok(Kind::Opaque { size }),
        _ => return Err(Error::Structure("an enum has an impossible size")),
    }
    let mut enumerators = Vec::new();
    for child in entry.children()? {
        let value = child.value(dw::DW_AT_const_value).and_then(|value| match value {
            AttributeValue::Sdata(value) => Some(value.into()),
            other => other.udata_value().map(i128::from),
        });
        enumerators.extend(child.name()?.zip(value).map(|(name, value)| Enumerator { name, value }));
    }
    let signed = match *underlying.kind() {
        Kind::Integer { signed, .. } | Kind::Char { signed, .. } => signed,
        _ => enumerators.iter().any(|enumerator| enumerator.value < 0),
    };
    // The forms of constants carry no sign, so the enum's type decides.
    let unused = 128 - 8 * size as u32;
    for Enumerator { value, .. } in &mut enumerators {
        let high = *value << unused;
        *value = if signed { high >> unused } else { (high.cast_unsigned() >> unused).cast_signed() };
    }
    Ok(Kind::Enum(Enum { size, signed, enumerators }))
}
