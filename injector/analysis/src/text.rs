//! Text for a terminal.

mod printable;
mod report;
mod table;
mod units;

pub use printable::printable;
pub(crate) use table::Table;
pub(crate) use units::{Counted, Duration, Grouped};
