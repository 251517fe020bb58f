//! The event model and the trace formats.
//!
//! A recording is a series of calls on a [`Sink`]. [`Writer`] is the sink that stores it, and [`read`]
//! makes the same calls again from the file. `docs/trace-format.md` describes the files.

mod error;
mod json;
mod live_threads;
mod model;
mod names;
mod output;
mod perfetto;
mod reader;
mod record;
mod stacks;
mod stats;
mod window;
mod writer;

pub use error::{Damage, Error};
pub use live_threads::LiveThreads;
pub use model::*;
pub use reader::{Completeness, read, read_from};
pub use stats::{Distribution, Histogram, TaskStats};
pub use window::{Interval, Window};
pub use writer::{Format, Writer};

/// Rises with every change that an older reader would misread.
const FORMAT_VERSION: u64 = 1;
