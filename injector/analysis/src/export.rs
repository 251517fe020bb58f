//! A trace in the formats of other tools.

mod csv;
mod folded;

pub use self::csv::CsvWriter;
pub use self::folded::folded;
