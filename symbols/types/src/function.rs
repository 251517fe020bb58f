//! A function's parameters and result, and where their values lie.

use std::fmt;

use crate::Type;

/// A signature together with the place of each value.
#[derive(Clone, Debug)]
pub struct Function {
    /// The name as declared, without its scope. Empty if there is none.
    pub name: String,
    /// In source order, with `this` first. Locations hold at the function's first instruction.
    pub parameters: Vec<Parameter>,
    /// The location holds at the moment of return. A `void` result has no pieces.
    pub result: Value,
    pub variadic: bool,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: Option<String>,
    pub ty: Type,
    pub location: Location,
}

#[derive(Clone, Debug)]
pub struct Value {
    pub ty: Type,
    pub location: Location,
}

/// Where the bytes of a value lie.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// In these pieces, by rising offset. Bytes that no piece covers are padding or were optimised away.
    Pieces(Vec<Piece>),
    /// In memory, at the address that this place holds.
    Indirect(Place),
    Gone(Gone),
}

impl Location {
    /// A value of `size` bytes that lies in one place.
    pub fn whole(place: Place, size: u64) -> Self {
        Self::Pieces(vec![Piece { offset: 0, size, place }])
    }
}

/// Bytes `offset..offset + size` of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    pub offset: u64,
    pub size: u64,
    pub place: Place,
}

/// A piece fills the low bytes of a register or constant. The register's other bytes hold garbage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// By DWARF number. On x86-64, 0 to 15 are rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp and r8 to r15.
    General(u16),
    /// By DWARF number. On x86-64, 17 to 32 are xmm0 to xmm15.
    Vector(u16),
    /// Memory this many bytes above the stack pointer at entry, where the return address is at 0.
    Stack(u64),
    /// The compiler specialised the function for this value.
    Constant(u64),
    /// The compiler specialised the function for this module address; the load bias is to be added.
    Address(u64),
}

/// Why a value cannot be read. Each message completes "`x` cannot be read: ".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Gone {
    #[error("the compiler optimised it away in this copy of the function")]
    OptimisedAway,
    #[error("this function need not follow the calling convention, and nothing says where the value lies")]
    UnknownConvention,
    #[error("its place depends on a type whose layout or way of passing is not known")]
    UnknownLayout,
    #[error("the debug information computes it in a way that is not supported")]
    Computed,
    #[error("it is returned on the x87 register stack")]
    X87,
}

impl fmt::Display for Function {
    /// The C declaration: `int blend(struct Pixel *p, float alpha)`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let declare = |p: &Parameter| p.ty.declare(p.name.as_deref().unwrap_or(""));
        let list = crate::graph::parameter_list(self.parameters.iter().map(declare), self.variadic);
        f.write_str(&self.result.ty.declare(&format!("{}({list})", self.name)))
    }
}
