//! Splits packets into literal bytes and copies of earlier ones. Other input only compresses badly.

use wide::u8x16;

use crate::perfetto::fields::PACKET;
use crate::perfetto::wire::Cursor;

pub const MIN_COPY: usize = 4;
/// Packets are compared in pieces of this size.
pub const MAX_COPY: usize = 48;
const MAX_DISTANCE: usize = 32 << 10;
const SHAPE_BITS: u32 = 10;

/// A piece, and room to load four literals from anywhere in it.
type Window = [u8; 68];

pub trait Tokens {
    /// The first `count` of `bytes`, or all four.
    fn literals(&mut self, bytes: [u8; 4], count: usize);
    fn copy(&mut self, length: usize, distance: usize);
}

#[inline(always)]
pub fn find(block: &[u8], tokens: &mut impl Tokens) {
    let mut last_of_shape = [0; 1 << SHAPE_BITS];
    let mut at = 0;
    while let Some(window) = window_at(block, at) {
        let distance = at - std::mem::replace(&mut last_of_shape[shape(window)], at);
        let size = 2 + usize::from(window[1]);
        match reachable(block, at, distance) {
            Some(earlier) if size <= MAX_COPY => {
                split(window, size, equal_bytes(window, earlier), distance, tokens);
                at += size;
            }
            _ => at = split_in_pieces(block, at, packet_size(window), distance, tokens),
        }
    }
    block[at..].iter().for_each(|&byte| tokens.literals([byte; 4], 1));
}

/// For a packet that is long, or the first of its shape. Returns how far it got.
#[inline(always)]
fn split_in_pieces(
    block: &[u8],
    mut at: usize,
    size: usize,
    distance: usize,
    tokens: &mut impl Tokens,
) -> usize {
    let end = at.saturating_add(size);
    while let Some(window) = window_at(block, at).filter(|_| at < end) {
        let size = (end - at).min(MAX_COPY);
        let equal = reachable(block, at, distance).map_or(0, |earlier| equal_bytes(window, earlier));
        split(window, size, equal, distance, tokens);
        at += size;
    }
    at
}

#[inline(always)]
fn reachable(block: &[u8], at: usize, distance: usize) -> Option<&Window> {
    window_at(block, at - distance).filter(|_| (1..=MAX_DISTANCE).contains(&distance))
}

#[inline(always)]
fn window_at(block: &[u8], at: usize) -> Option<&Window> {
    block.get(at..)?.first_chunk()
}

#[cold]
fn packet_size(window: &Window) -> usize {
    let size = Cursor::new(window).length(PACKET).unwrap_or(0) as u32;
    size as usize + 2 + (size | 1).ilog2() as usize / 7
}

/// Hashes the start of a packet: its length, its sequence, and its event's length and type.
#[inline(always)]
fn shape(window: &Window) -> usize {
    let start = u64::from_le_bytes(chunk(window, 0));
    (start.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SHAPE_BITS)) as usize
}

/// Has a bit for each byte of the piece.
#[inline(always)]
fn equal_bytes(a: &Window, b: &Window) -> u64 {
    let part = |at| {
        u64::from(u8x16::from_array(chunk(a, at)).simd_eq(u8x16::from_array(chunk(b, at))).to_bitmask()) << at
    };
    part(0) | part(16) | part(32)
}

#[inline(always)]
fn split(window: &Window, size: usize, equal: u64, distance: usize, tokens: &mut impl Tokens) {
    let equal = equal & ((1 << size) - 1);
    // Most packets differ from their like only in the time at their end.
    let same_start = equal.trailing_ones() as usize;
    if same_start >= MIN_COPY && size - same_start <= 4 {
        tokens.copy(same_start, distance);
        return tokens.literals(chunk(window, same_start), size - same_start);
    }
    let mut copy_starts = (1..MIN_COPY).fold(equal, |starts, shift| starts & equal >> shift);
    let mut at = 0;
    while at < size {
        if copy_starts >> at & 1 != 0 {
            let length = (equal >> at).trailing_ones() as usize;
            tokens.copy(length, distance);
            at += length;
            copy_starts &= u64::MAX << at;
        }
        let count = ((copy_starts | 1 << size).trailing_zeros() as usize - at).min(4);
        tokens.literals(chunk(window, at % 64), count);
        at += count;
    }
}

#[inline(always)]
fn chunk<const N: usize>(window: &Window, at: usize) -> [u8; N] {
    *window[at..].first_chunk().expect("a window is longer than a piece")
}
