//! Units and entries, wherever splitting, type units or dwz put them. Each is read at its first use.

mod addresses;
mod entry;
mod names;
mod outline;
mod split;
mod store;
mod table;

pub use entry::{Entry, EntryId};
pub use names::{NameKind, last_segment};
pub use store::Store;
pub use table::Unit;

pub type Reader = gimli::EndianReader<gimli::LittleEndian, crate::Bytes>;
pub type Value = gimli::AttributeValue<Reader>;
