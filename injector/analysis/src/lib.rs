//! Statistics and reports on a trace, in memory that does not grow with the number of calls.
//!
//! [`analyse`] reads a trace up to twice. The *survey* sums up everything and finds the frames. The
//! *attribution* then knows where to look, and charges each thread's time in those frames to call stacks.
//! [`Summary`] is the sink that runs beside a recording.

mod attribution;
mod batches;
pub mod diff;
pub mod export;
mod html;
mod names;
mod options;
mod report;
mod source;
mod study;
mod summary;
mod survey;
mod text;
mod viewer;

pub use html::Page;
pub use options::{Options, Thresholds};
pub use report::*;
pub use source::{Error, Source};
pub use study::analyse;
pub use summary::Summary;
pub use survey::{Outline, outline};
pub use text::printable;
