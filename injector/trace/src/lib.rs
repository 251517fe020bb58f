//! The event model and the trace formats.

mod model;

pub use model::*;
