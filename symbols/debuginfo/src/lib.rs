//! Finds and reads the debug information of ELF modules.
//!
//! [`DebugInfo::at`] gives the [`TypeSource`](itt_types::TypeSource) for one function. Only the units that
//! an answer needs are read. [`separate_debug_file`] and [`mini_debug_info`] find the symbol tables that
//! stripping moved elsewhere.
//!
//! | Folder | Job |
//! |---|---|
//! | `elf` | Mapped files, their sections and their decompression |
//! | `locate` | Separate debug files, on disk or from debuginfod |
//! | `dwarf` | Units and entries, wherever splitting or dwz put them |
//! | `types` | From entries to the type graph |
//! | `function` | Signatures, and where values lie at the first instruction |

mod dwarf;
mod elf;
mod error;
mod function;
mod locate;
mod module;
mod scope;
mod types;

pub use elf::{Bytes, mini_debug_info};
pub use error::Error;
pub use locate::{Debuginfod, Search, separate_debug_file};
pub use module::DebugInfo;
pub use scope::FunctionScope;
