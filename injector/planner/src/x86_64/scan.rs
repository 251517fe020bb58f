//! Finds what could be jumps and calls with 32-bit distances, without decoding.
//!
//! Every byte is tried as an opcode. That finds too many, which only makes the planner more careful, but it
//! never loses step on data and is some twenty times quicker than decoding.

use itt_symbols::Offset;

const ONES: u64 = 0x0101_0101_0101_0101;

pub fn long_jump_targets(bytes: &[u8], start: Offset, mut found: impl FnMut(Offset)) {
    let mut previous_word = 0;
    for (index, piece) in bytes.chunks(8).enumerate() {
        let word = match piece.first_chunk() {
            Some(&whole) => u64::from_le_bytes(whole),
            None => piece.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        let before = word << 8 | previous_word >> 56;
        previous_word = word;
        let call_or_jump = zero_bytes((word & (0xfe * ONES)) ^ (0xe8 * ONES));
        let branch = zero_bytes((before ^ (0x0f * ONES)) | ((word & (0xf0 * ONES)) ^ (0x80 * ONES)));
        let mut opcodes = call_or_jump | branch;
        while opcodes != 0 {
            let operand = index * 8 + opcodes.trailing_zeros() as usize / 8 + 1;
            opcodes &= opcodes - 1;
            if let Some(&distance) = bytes.get(operand..).and_then(<[u8]>::first_chunk) {
                found((start + operand + 4).shifted(i32::from_le_bytes(distance).into()));
            }
        }
    }
}

/// Sets the top bit of each byte that is zero.
fn zero_bytes(word: u64) -> u64 {
    const LOW_BITS: u64 = 0x7f * ONES;
    !(((word & LOW_BITS) + LOW_BITS) | word | LOW_BITS)
}
