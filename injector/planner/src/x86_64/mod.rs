//! Everything that knows about x86-64 instructions.

pub mod calls;
pub mod decode;
pub mod emit;
mod expression;
mod frame;
mod indirect;
pub mod link;
pub mod scan;
mod script;
pub mod sites;
mod stack;

use itt_symbols::Offset;

pub const JUMP_SIZE: usize = 5;
pub const SHORT_JUMP_SIZE: usize = 2;
/// No short jump's target is further than this from the jump's first byte.
pub const SHORT_REACH: usize = 130;

pub fn short_jump_reaches(from: Offset, to: Offset) -> bool {
    i8::try_from(to.0.wrapping_sub((from + SHORT_JUMP_SIZE).0) as i64).is_ok()
}
