//! The rules language: which functions to hook, and what to record about their calls.
//!
//! A [`Loader`] turns files and command-line flags into a validated [`RuleSet`], whose [`Selector`]s
//! choose functions by name. For each function chosen, [`bind`] checks the types of a rule's expressions
//! and lowers them to [`Ir`]. Every mistake comes back in [`Diagnostics`], with its place in the source.
//!
//! The crate never touches the operating system: files arrive through a callback.

mod bind;
mod diagnostics;
pub mod limits;
mod load;
mod model;
mod select;
mod source;
mod syntax;

pub use bind::{
    BinaryOp, BoundCapture, BoundRule, Ir, Scalar, Shape, Site, TextInMemory, TextLength, TextOperand,
    UnaryOp, Width, Word, bind,
};
pub use diagnostics::{Diagnostic, Diagnostics};
pub use load::Loader;
pub use model::*;
pub use select::{FunctionName, Offset, Selector};
pub use source::{Origin, Source, Text};
pub use syntax::duration::{DurationError, parse_duration, parse_frame_time};
pub use syntax::expression::Expression;
pub use syntax::name_template::{NamePart, NameTemplate};
