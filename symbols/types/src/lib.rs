//! C, C++ and Rust types and signatures, whatever their source.
//!
//! - [`Type`] is the type graph, and [`Function`] says where a call's values lie.
//! - [`TypeSource`] answers a type checker's questions. Debug information implements it, and so do
//!   [`Declarations`], which lay C text pasted from a header over another source.
//! - [`Convention`] places a prototype's values in registers and on the stack.

mod convention;
mod function;
mod graph;
mod header;
mod source;
mod target;

pub use convention::{Convention, Placement};
pub use function::{Function, Gone, Location, Parameter, Piece, Place, Value};
pub use graph::{
    Array, BitField, Enum, Enumerator, Field, FieldRole, FloatFormat, InlineText, Kind, MAX_TYPE_DEPTH,
    Member, Passing, Pointer, Prototype, Record, Text, Type,
};
pub use header::{Declarations, ParseError, Problem};
pub use source::{Global, LookupError, NoDebugInfo, TypeSource};
pub use target::{CxxLibrary, Target};
