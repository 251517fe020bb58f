//! The type graph. Qualifiers such as `const` are dropped, since captures only read.

mod display;
mod record;
mod text;

use std::sync::Arc;

pub(crate) use display::parameter_list;
pub use record::{BitField, Field, FieldRole, Member, Passing, Record};
pub use text::{InlineText, Text};

use crate::LookupError;

const POINTER_SIZE: u64 = 8;

/// How deeply types may contain one another.
pub const MAX_TYPE_DEPTH: u32 = 128;

/// A type, cheap to clone. A typedef is its target under another name, so [`Type::kind`] sees through it.
#[derive(Clone)]
pub struct Type {
    name: Option<Arc<str>>,
    kind: Arc<Kind>,
    depth: u32,
}

#[derive(Debug)]
pub enum Kind {
    Void,
    Bool,
    Integer {
        size: u64,
        signed: bool,
    },
    /// A unit of text: `char`, `wchar_t`, `char16_t`. `signed char` and `unsigned char` are integers.
    Char {
        size: u64,
        signed: bool,
    },
    Float(FloatFormat),
    /// A real and an imaginary part.
    Complex(FloatFormat),
    Enum(Enum),
    Pointer(Pointer),
    Array(Array),
    /// A struct, class or union.
    Record(Record),
    Function(Prototype),
    /// Declared but not defined. Holds the name that [`complete`](crate::TypeSource::complete) looks up.
    Incomplete(String),
    /// Bytes with no meaning in a C expression, such as a decimal float.
    Opaque {
        size: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatFormat {
    /// `_Float16`.
    Half,
    Single,
    Double,
    /// The 80-bit `long double`, stored in 16 bytes.
    X87,
    /// `__float128`.
    Quad,
}

impl FloatFormat {
    pub fn size(self) -> u64 {
        match self {
            Self::Half => 2,
            Self::Single => 4,
            Self::Double => 8,
            Self::X87 | Self::Quad => 16,
        }
    }
}

#[derive(Debug)]
pub struct Enum {
    pub size: u64,
    pub signed: bool,
    pub enumerators: Vec<Enumerator>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Enumerator {
    pub name: String,
    pub value: i128,
}

#[derive(Debug)]
pub struct Array {
    pub element: Type,
    /// `None` for `T[]`, which takes no room.
    pub count: Option<u64>,
    /// A SIMD vector such as `__m128`, which is passed by value and aligned to its size.
    pub is_vector: bool,
}

/// The type of a function.
#[derive(Clone, Debug)]
pub struct Prototype {
    pub result: Type,
    pub parameters: Vec<Type>,
    pub variadic: bool,
}

type Resolver = Box<dyn Fn() -> Result<Type, LookupError> + Send + Sync>;

/// A pointer or C++ reference. Its pointee is read on demand, since pointers connect most of a program's types.
pub struct Pointer {
    /// A C++ reference. Rust's references count as pointers.
    pub is_reference: bool,
    pointee: Pointee,
}

enum Pointee {
    Known(Type),
    Lazy(Resolver),
}

impl Pointer {
    pub fn lazy(
        is_reference: bool,
        resolve: impl Fn() -> Result<Type, LookupError> + Send + Sync + 'static,
    ) -> Self {
        Self { is_reference, pointee: Pointee::Lazy(Box::new(resolve)) }
    }

    /// The type pointed to. If it is incomplete, [`complete`](crate::TypeSource::complete) may define it.
    pub fn pointee(&self) -> Result<Type, LookupError> {
        match &self.pointee {
            Pointee::Known(ty) => Ok(ty.clone()),
            Pointee::Lazy(resolve) => resolve(),
        }
    }
}

impl Type {
    /// A type that is spelled from its parts, as pointers, arrays and anonymous structs are.
    pub fn new(kind: Kind) -> Self {
        let inner = match &kind {
            Kind::Pointer(Pointer { pointee: Pointee::Known(ty), .. }) => Some(ty.depth),
            Kind::Array(array) => Some(array.element.depth),
            Kind::Record(record) => record.fields.iter().map(|field| field.ty.depth).max(),
            Kind::Function(f) => f.parameters.iter().chain([&f.result]).map(|ty| ty.depth).max(),
            _ => None,
        };
        Self { name: None, kind: Arc::new(kind), depth: inner.unwrap_or(0) + 1 }
    }

    pub fn named(name: &str, kind: Kind) -> Self {
        Self::new(kind).alias(name)
    }

    pub fn void() -> Self {
        Self::named("void", Kind::Void)
    }

    /// This type under a typedef's name.
    pub fn alias(&self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self.clone() }
    }

    pub fn pointer_to(pointee: Type) -> Self {
        Self::new(Kind::Pointer(Pointer { is_reference: false, pointee: Pointee::Known(pointee) }))
    }

    pub fn reference_to(pointee: Type) -> Self {
        Self::new(Kind::Pointer(Pointer { is_reference: true, pointee: Pointee::Known(pointee) }))
    }

    pub fn array_of(element: Type, count: Option<u64>) -> Self {
        Self::new(Kind::Array(Array { element, count, is_vector: false }))
    }

    /// The outermost name: `uint8_t`, `struct Pixel`.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    /// Whether types nest deeper than [`MAX_TYPE_DEPTH`] here. Readers refuse such a type, so that
    /// code may recurse over the rest.
    pub fn is_too_deep(&self) -> bool {
        self.depth > MAX_TYPE_DEPTH
    }

    /// The size in bytes. `None` for `void`, functions, incomplete types and sizes that overflow.
    pub fn size(&self) -> Option<u64> {
        match self.kind() {
            Kind::Void | Kind::Function(_) | Kind::Incomplete(_) => None,
            Kind::Bool => Some(1),
            Kind::Integer { size, .. } | Kind::Char { size, .. } | Kind::Opaque { size } => Some(*size),
            Kind::Float(format) => Some(format.size()),
            Kind::Complex(format) => Some(2 * format.size()),
            Kind::Enum(enumeration) => Some(enumeration.size),
            Kind::Pointer(_) => Some(POINTER_SIZE),
            Kind::Array(array) => array.element.size()?.checked_mul(array.count.unwrap_or(0)),
            Kind::Record(record) => Some(record.size),
        }
    }

    /// The alignment in bytes, at least 1.
    pub fn alignment(&self) -> u64 {
        let alignment = match self.kind() {
            Kind::Complex(format) => format.size(),
            Kind::Array(array) if !array.is_vector => array.element.alignment(),
            Kind::Record(record) => record.alignment,
            _ => self.size().unwrap_or(1),
        };
        alignment.max(1)
    }
}
