//! The rules language: which functions to hook, and what to record about their calls.
//!
//! A [`Loader`] turns files and command-line flags into a validated [`RuleSet`], whose [`Selector`]s
//! choose functions by name. Every mistake comes back in [`Diagnostics`], with its place in the source.
//!
//! The crate never touches the operating system: files arrive through a callback.

mod diagnostics;
pub mod limits;
mod load;
mod model;
mod select;
mod source;
mod syntax;

pub use diagnostics::{Diagnostic, Diagnostics};
pub use load::Loader;
pub use model::*;
pub use select::{FunctionName, Offset, Selector};
pub use source::{Origin, Source, Text};
pub use syntax::duration::{DurationError, parse_duration};
pub use syntax::expression::Expression;
pub use syntax::name_template::{NamePart, NameTemplate};
