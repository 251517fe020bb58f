//! Everything that knows about Linux, its loaders and its C libraries.

mod environment;
mod exec;
pub mod guard;
mod loader;
pub mod modules;
pub mod signals;
pub mod start;
pub mod sys;
pub mod system_calls;
pub mod unwinders;
