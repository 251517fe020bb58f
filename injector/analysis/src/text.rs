//! Text for a terminal, and the sentences that the JSON and the page share with it.

mod breakdown;
mod comparison;
mod frames;
mod functions;
mod printable;
mod report;
mod sentences;
mod table;
mod units;

pub use printable::printable;
pub(crate) use sentences::{headline, notes, verdict};
pub(crate) use table::Table;
pub(crate) use units::{Counted, Duration, Grouped, Percent};
