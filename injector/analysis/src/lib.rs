//! Statistics and reports on a trace.
//!
//! [`Analysis`] and [`Summary`] are sinks: they take a recording as it is made or read back, in memory that
//! does not grow with the number of calls.

mod analysis;
mod report;
mod summary;
mod text;

pub use analysis::Analysis;
pub use report::*;
pub use summary::Summary;
pub use text::printable;
