//! Text for a terminal.

mod printable;
mod report;
mod table;
mod units;

pub use printable::Printable;
pub(crate) use table::Table;
pub(crate) use units::Counted;
pub use units::{Duration, Grouped};
