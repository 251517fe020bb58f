//! Support for the end-to-end tests and the benchmark: builds programs, runs them with and without
//! `itt-inject`, and reads the traces with Perfetto's trace processor.
//!
//! Every function panics on failure, a missing tool included, with what is needed to find the cause.

pub mod compile;
pub mod ledger;
pub mod paths;
pub mod process;
mod random;
pub mod redis;
pub mod report;
pub mod scratch;
pub mod trace;

pub use compile::{Program, build};
pub use process::{Outcome, Running, wait_until};
pub use random::Random;
pub use scratch::{Recording, Scratch, task_options};
pub use trace::{Slice, Slices, Trace};
