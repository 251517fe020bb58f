//! Protobuf's wire format, by hand: a general library takes several times as long for each event.

mod buffer;
mod cursor;

pub use buffer::{Buffer, Encode};
pub use cursor::Cursor;

pub type Field = u16;

const VARINT: u64 = 0;
const FIXED64: u64 = 1;
const DELIMITED: u64 = 2;
const CONTINUATION_BITS: u64 = 0x8080_8080_8080_8080;

/// A field's tag as little-endian bytes, and their number.
#[inline(always)]
const fn tag(field: Field, wire_type: u64) -> (u64, usize) {
    let tag = (field as u64) << 3 | wire_type;
    if tag < 0x80 { (tag, 1) } else { (tag & 0x7f | 0x80 | tag >> 7 << 8, 2) }
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use super::*;

    #[test]
    fn numbers_of_every_length_are_standard_varints() {
        for value in (0..64).flat_map(|bit| [(1u64 << bit) - 1, 1 << bit, u64::MAX >> bit]) {
            let mut expected = vec![8];
            let mut rest = value;
            while rest >= 0x80 {
                expected.push(rest as u8 | 0x80);
                rest >>= 7;
            }
            expected.push(rest as u8);

            let mut buffer = Buffer::default();
            buffer.number(1, value);
            assert_eq!(buffer.take(Vec::new()), expected);
            let mut cursor = Cursor::new(&expected);
            assert_eq!((cursor.number(1), cursor.end()), (Some(value), Ok(())));
        }
    }

    #[test]
    fn a_message_makes_room_for_a_long_length() {
        for size in [0, 127, 128, 16_383, 16_384, 3 << 20] {
            let contents: String = ('a'..='z').cycle().take(size).collect();
            let (mut nested, mut plain) = (Buffer::default(), Buffer::default());
            nested.message(2045, |inner| inner.write_str(&contents).unwrap());
            plain.bytes(2045, &contents);
            assert!(nested.take(Vec::new()) == plain.take(Vec::new()), "{size} bytes");
        }
    }
}
