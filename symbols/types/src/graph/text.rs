//! Recognises the string types of C++ and Rust.

use super::{Field, FieldRole, Kind, Type};

/// How to read a string object. Offsets are in bytes from the object's start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Text {
    /// Bytes per character: 1, 2 or 4.
    pub unit_size: u64,
    /// Of the 8-byte pointer to the characters.
    pub pointer_offset: u64,
    /// Of the 8-byte count of characters.
    pub length_offset: u64,
    /// libc++ keeps a short string in the object, in place of the pointer and count.
    pub inline: Option<InlineText>,
}

/// If the object's first byte is even, half of that byte is the count and the characters lie in the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InlineText {
    pub data_offset: u64,
}

/// How many fields a search may visit. The real types need a few dozen.
const SEARCH_BUDGET: usize = 512;

impl Text {
    /// The layout of the record with this qualified name, if it is a string type.
    ///
    /// Offsets come from the fields, since they differ between versions of a library.
    pub fn recognise(name: &str, fields: &[Field]) -> Option<Self> {
        if let Some(class) = name.strip_prefix("std::") {
            let (path, arguments) = class.split_once('<')?;
            let unit_size = match arguments.split([',', '>']).next()?.trim() {
                "char" | "char8_t" => 1,
                "char16_t" => 2,
                "wchar_t" | "char32_t" => 4,
                _ => return None,
            };
            return match path.rsplit("::").next()? {
                "basic_string" => Self::counted(unit_size, fields, &["_M_p"], &["_M_string_length"])
                    .or_else(|| Self::libcxx_string(unit_size, fields)),
                "basic_string_view" => Self::counted(
                    unit_size,
                    fields,
                    &["_M_str", "__data", "__data_"],
                    &["_M_len", "__size", "__size_"],
                ),
                _ => None,
            };
        }
        match name {
            "&str"
            | "&mut str"
            | "*const str"
            | "*mut str"
            | "alloc::boxed::Box<str, alloc::alloc::Global>" => {
                Self::counted(1, fields, &["data_ptr"], &["length"])
            }
            "alloc::string::String" => Self::counted(1, fields, &["pointer"], &["len"]),
            _ => None,
        }
    }

    fn counted(unit_size: u64, fields: &[Field], pointer: &[&str], length: &[&str]) -> Option<Self> {
        let pointer_offset = find_word(fields, pointer, &mut { SEARCH_BUDGET })?;
        let length_offset = find_word(fields, length, &mut { SEARCH_BUDGET })?;
        Some(Self { unit_size, pointer_offset, length_offset, inline: None })
    }

    fn libcxx_string(unit_size: u64, fields: &[Field]) -> Option<Self> {
        let long = Self::counted(unit_size, fields, &["__data_"], &["__size_"])?;
        // The alternative layout, with the pointer first, keeps its flag elsewhere.
        (long.pointer_offset == 16)
            .then_some(Self { inline: Some(InlineText { data_offset: unit_size }), ..long })
    }
}

/// The offset of the first 8-byte field, at any depth, that has one of these names.
fn find_word(fields: &[Field], names: &[&str], budget: &mut usize) -> Option<u64> {
    for field in fields {
        *budget = budget.checked_sub(1)?;
        let wanted = matches!(&field.role, FieldRole::Named(name) if names.contains(&name.as_str()));
        if wanted && field.ty.size() == Some(8) {
            return Some(field.offset);
        }
        if let Kind::Record(inner) = field.ty.kind()
            && let Some(offset) = find_word(&inner.fields, names, budget)
        {
            return field.offset.checked_add(offset);
        }
    }
    None
}

impl Type {
    /// How to read this type as text, if it is `std::string`, `std::string_view`, `&str`, `String` or their kin.
    pub fn text(&self) -> Option<Text> {
        match self.kind() {
            Kind::Record(record) => record.text,
            _ => None,
        }
    }
}
