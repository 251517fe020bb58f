//! Types that need no declaration, with their sizes on x86-64 Linux.

use crate::{
    Array, CxxLibrary, Field, FieldRole, FloatFormat, InlineText, Kind, Passing, Record, Text, Type,
};

/// The words that combine into an arithmetic type.
pub const TYPE_KEYWORDS: [&str; 14] = [
    "void",
    "char",
    "short",
    "int",
    "long",
    "signed",
    "__signed__",
    "unsigned",
    "float",
    "double",
    "__int128",
    "_Complex",
    "__complex__",
    "_Bool",
];

/// The type that a run of [`TYPE_KEYWORDS`] spells, in any order.
pub fn from_keywords(words: &[&str]) -> Option<Type> {
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
    let (signed, unsigned) = (has(&["signed", "__signed__"]), has(&["unsigned"]));
    let complex = has(&["_Complex", "__complex__"]);
    let modifiers = ["signed", "__signed__", "unsigned", "_Complex", "__complex__"];
    let mut core: Vec<_> = words.iter().copied().filter(|word| !modifiers.contains(word)).collect();
    core.sort_unstable();
    let integer =
        |size| (!(complex || signed && unsigned)).then_some(Kind::Integer { size, signed: !unsigned });
    let float = |format| {
        (!signed && !unsigned).then_some(if complex { Kind::Complex(format) } else { Kind::Float(format) })
    };
    let kind = match core[..] {
        ["void"] if words.len() == 1 => Kind::Void,
        ["_Bool"] if words.len() == 1 => Kind::Bool,
        ["char"] if words.len() == 1 => Kind::Char { size: 1, signed: true },
        ["char"] => integer(1)?,
        ["short"] | ["int", "short"] => integer(2)?,
        [] | ["int"] => integer(4)?,
        ["long"] | ["int", "long"] | ["long", "long"] | ["int", "long", "long"] => integer(8)?,
        ["__int128"] => integer(16)?,
        ["float"] => float(FloatFormat::Single)?,
        ["double"] => float(FloatFormat::Double)?,
        ["double", "long"] => float(FloatFormat::X87)?,
        _ => return None,
    };
    Some(Type::named(&words.join(" "), kind))
}

/// A name from the standard C, C++ or POSIX headers. The text's own declarations hide these.
pub fn from_name(name: &str, library: CxxLibrary) -> Option<Type> {
    let integer = |size, signed| Kind::Integer { size, signed };
    let plain = name.strip_prefix("std::").unwrap_or(name);
    let kind = match plain {
        "bool" => Kind::Bool,
        "wchar_t" => Kind::Char { size: 4, signed: true },
        "char8_t" => Kind::Char { size: 1, signed: false },
        "char16_t" => Kind::Char { size: 2, signed: false },
        "char32_t" => Kind::Char { size: 4, signed: false },
        "u_char" => integer(1, false),
        "byte" if plain != name => integer(1, false),
        "ushort" | "u_short" | "sa_family_t" | "in_port_t" => integer(2, false),
        "pid_t" | "clockid_t" | "key_t" | "sig_atomic_t" => integer(4, true),
        "uint" | "u_int" | "uid_t" | "gid_t" | "id_t" | "mode_t" | "socklen_t" | "useconds_t"
        | "in_addr_t" | "wint_t" | "pthread_key_t" => integer(4, false),
        "ssize_t" | "ptrdiff_t" | "intptr_t" | "intmax_t" | "off_t" | "off64_t" | "loff_t" | "time_t"
        | "clock_t" | "suseconds_t" | "blksize_t" | "blkcnt_t" => integer(8, true),
        "size_t" | "uintptr_t" | "uintmax_t" | "ulong" | "u_long" | "dev_t" | "ino_t" | "nlink_t"
        | "nfds_t" | "rlim_t" | "pthread_t" => integer(8, false),
        "__int128_t" => integer(16, true),
        "__uint128_t" => integer(16, false),
        "_Float16" => Kind::Float(FloatFormat::Half),
        "_Float128" | "__float128" => Kind::Float(FloatFormat::Quad),
        "__m64" => vector("int", 2)?,
        "__m128" => vector("float", 4)?,
        "__m128d" => vector("double", 2)?,
        "__m128i" => vector("long", 2)?,
        "__m256" => vector("float", 8)?,
        "__m256d" => vector("double", 4)?,
        "__m256i" => vector("long", 4)?,
        // An array, so that it becomes a pointer as a parameter.
        "va_list" | "__builtin_va_list" | "__gnuc_va_list" => {
            let element = Type::named("__va_list_tag", record(24, Passing::ByValue, Vec::new(), None));
            Kind::Array(Array { element, count: Some(1), is_vector: false })
        }
        _ => fixed_width_integer(plain).or_else(|| cxx_string(name, library))?,
    };
    Some(Type::named(name, kind))
}

/// `uint8_t`, `int_least16_t`, and the kernel's `__u32`.
fn fixed_width_integer(name: &str) -> Option<Kind> {
    let (signed, bits) = if let Some(stem) = name.strip_suffix("_t") {
        let (sign, bits) = stem.split_once("int")?;
        let signed = match sign {
            "" | "__" => true,
            "u" | "u_" | "__u" => false,
            _ => return None,
        };
        (signed, bits.strip_prefix("_least").unwrap_or(bits))
    } else {
        (name.starts_with("__s"), name.strip_prefix("__s").or_else(|| name.strip_prefix("__u"))?)
    };
    let size = [("8", 1), ("16", 2), ("32", 4), ("64", 8)].into_iter().find(|entry| entry.0 == bits)?.1;
    Some(Kind::Integer { size, signed })
}

fn vector(element: &str, count: u64) -> Option<Kind> {
    Some(Kind::Array(Array { element: from_keywords(&[element])?, count: Some(count), is_vector: true }))
}

fn record(size: u64, passing: Passing, fields: Vec<Field>, text: Option<Text>) -> Kind {
    Kind::Record(Record { size, alignment: 8, fields, passing, text })
}

fn cxx_string(name: &str, library: CxxLibrary) -> Option<Kind> {
    let name = name.strip_prefix("std::")?;
    let (library, name) = match name.split_once("::") {
        Some(("__1", name)) => (CxxLibrary::Llvm, name),
        Some(("__cxx11", name)) => (CxxLibrary::Gnu, name),
        _ => (library, name),
    };
    let (prefix, suffix) = name.split_once("string")?;
    let unit_size = match prefix {
        "" | "u8" => 1,
        "u16" => 2,
        "w" | "u32" => 4,
        _ => return None,
    };
    let (size, passing, pointer_offset, length_offset, inline) = match (suffix, library) {
        ("", CxxLibrary::Gnu) => (32, Passing::ByReference, 0, 8, None),
        ("", CxxLibrary::Llvm) => {
            (24, Passing::ByReference, 16, 8, Some(InlineText { data_offset: unit_size }))
        }
        ("_view", CxxLibrary::Gnu) => (16, Passing::ByValue, 8, 0, None),
        ("_view", CxxLibrary::Llvm) => (16, Passing::ByValue, 0, 8, None),
        _ => return None,
    };
    // The words give the calling convention something to classify.
    let words = Type::array_of(Type::new(Kind::Integer { size: 8, signed: false }), Some(size / 8));
    let fields = vec![Field { role: FieldRole::Anonymous, ty: words, offset: 0, bits: None }];
    Some(record(size, passing, fields, Some(Text { unit_size, pointer_offset, length_offset, inline })))
}

impl Type {
    /// A standard string class by its name in debug information, which often declares one without defining it.
    pub fn standard_string(name: &str) -> Option<Self> {
        let (class, unit) = name.split_once('<')?;
        let (unit, rest) = unit.split_once(", ")?;
        if rest != format!("std::char_traits<{unit}>, std::allocator<{unit}> >")
            && rest != format!("std::__1::char_traits<{unit}>, std::__1::allocator<{unit}> >")
        {
            return None;
        }
        let units =
            [("char", ""), ("char8_t", "u8"), ("char16_t", "u16"), ("char32_t", "u32"), ("wchar_t", "w")];
        let prefix = units.into_iter().find(|entry| entry.0 == unit)?.1;
        let library = match class {
            "std::__cxx11::basic_string" => CxxLibrary::Gnu,
            "std::__1::basic_string" => CxxLibrary::Llvm,
            _ => return None,
        };
        Some(Self::named(name, cxx_string(&format!("std::{prefix}string"), library)?))
    }
}
