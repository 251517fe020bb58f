//! Protobuf's wire format, by hand: a general library takes several times as long for each event.

use std::fmt;

use crate::Damage;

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

/// Bytes being encoded. It keeps spare room initialised, so that it can store whole words.
#[derive(Default)]
pub struct Buffer {
    bytes: Vec<u8>,
    len: usize,
}

impl Buffer {
    pub fn len(&self) -> usize {
        self.len
    }

    /// Returns the contents, and carries on in the memory of `spare`.
    pub fn take(&mut self, spare: Vec<u8>) -> Vec<u8> {
        self.bytes.truncate(std::mem::take(&mut self.len));
        std::mem::replace(&mut self.bytes, spare)
    }

    #[inline(always)]
    fn room(&mut self, size: usize) -> &mut [u8] {
        let (start, end) = (self.len, self.len + size);
        if end > self.bytes.len() {
            self.grow(end);
        }
        &mut self.bytes[start..end]
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        self.bytes.resize(len + 1024, 0);
    }

    /// Appends the low `size` bytes of `word`.
    #[inline(always)]
    fn word(&mut self, word: u64, size: usize) {
        let len = self.len;
        self.room(8).copy_from_slice(&word.to_le_bytes());
        self.len = len + size;
    }

    fn raw(&mut self, bytes: &[u8]) {
        self.room(bytes.len()).copy_from_slice(bytes);
        self.len += bytes.len();
    }

    /// Takes no branch on the length, which nothing can predict for a time.
    #[inline(always)]
    fn varint(&mut self, value: u64) {
        if value >> 56 == 0 {
            let size = ((value | 1).ilog2() as usize * 37 + 263) >> 8;
            self.word(spread(value) | CONTINUATION_BITS >> 8 >> (64 - 8 * size), size);
        } else {
            self.word(spread(value) | CONTINUATION_BITS, 8);
            self.word(value >> 56 | (value >> 63) << 8, 1 + (value >> 63) as usize);
        }
    }

    #[inline(always)]
    pub fn number(&mut self, field: Field, value: u64) {
        let (tag, size) = tag(field, VARINT);
        self.word(tag, size);
        self.varint(value);
    }

    /// As `number`, for one that usually fits a byte.
    #[inline(always)]
    pub fn id(&mut self, field: Field, value: u64) {
        let (tag, size) = tag(field, VARINT);
        if value < 0x80 {
            self.word(tag | value << (8 * size), size + 1);
        } else {
            self.number(field, value);
        }
    }

    pub fn real(&mut self, field: Field, value: f64) {
        let (tag, size) = tag(field, FIXED64);
        self.word(tag, size);
        self.word(value.to_bits(), 8);
    }

    pub fn bytes(&mut self, field: Field, bytes: impl AsRef<[u8]>) {
        let (tag, size) = tag(field, DELIMITED);
        self.word(tag, size);
        self.varint(bytes.as_ref().len() as u64);
        self.raw(bytes.as_ref());
    }

    /// Appends a field whose contents `fill` writes.
    #[inline(always)]
    pub fn message(&mut self, field: Field, fill: impl FnOnce(&mut Buffer)) {
        let (tag, size) = tag(field, DELIMITED);
        self.word(tag, size + 1);
        let start = self.len;
        fill(self);
        match self.len - start {
            size @ ..0x80 => self.bytes[start - 1] = size as u8,
            size => self.insert_long_size(start, size),
        }
    }

    #[cold]
    fn insert_long_size(&mut self, start: usize, size: usize) {
        let end = self.len;
        self.varint(size as u64);
        // The length's first byte takes the place that was kept for it.
        self.bytes[start - 1] = self.bytes[end];
        self.bytes.copy_within(end + 1..self.len, end);
        self.len -= 1;
        self.bytes[start..self.len].rotate_right(self.len - end);
    }
}

impl fmt::Write for Buffer {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.raw(text.as_bytes());
        Ok(())
    }
}

/// Moves each seven of the low 56 bits to a byte of their own.
#[inline(always)]
fn spread(value: u64) -> u64 {
    let value = value & 0x0fff_ffff | (value & 0x00ff_ffff_f000_0000) << 4;
    let value = value & 0x0000_3fff_0000_3fff | (value & 0x0fff_c000_0fff_c000) << 2;
    value & 0x007f_007f_007f_007f | (value & 0x3f80_3f80_3f80_3f80) << 1
}

/// The inverse of `spread`.
#[inline(always)]
fn gather(word: u64) -> u64 {
    let word = word & 0x007f_007f_007f_007f | (word & 0x7f00_7f00_7f00_7f00) >> 1;
    let word = word & 0x0000_3fff_0000_3fff | (word & 0x3fff_0000_3fff_0000) >> 2;
    word & 0x0fff_ffff | (word & 0x0fff_ffff_0000_0000) >> 4
}

/// Reads fields in the order in which the encoder writes them. Each method takes its field if that comes
/// next and is well formed; `end` then notices whatever was left.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    /// Runs on past the message, so that whole words can be loaded near its end.
    bytes: &'a [u8],
    at: usize,
    end: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8]) -> Cursor<'a> {
        Cursor { bytes, at: 0, end: bytes.len() }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.at >= self.end
    }

    #[inline(always)]
    pub fn end(&self) -> Result<(), Damage> {
        if self.at == self.end { Ok(()) } else { Err(Damage::Malformed) }
    }

    #[inline(always)]
    fn word_at(&self, at: usize) -> u64 {
        match self.bytes.get(at..at + 8).and_then(<[u8]>::first_chunk) {
            Some(word) => u64::from_le_bytes(*word),
            None => last_word(self.bytes, at),
        }
    }

    /// Takes the tag, and returns the byte that follows it.
    #[inline(always)]
    fn tag(&mut self, field: Field, wire_type: u64) -> Option<u8> {
        let (tag, size) = tag(field, wire_type);
        let word = self.word_at(self.at);
        (!self.is_empty() && word & ((1 << (8 * size)) - 1) == tag).then(|| {
            self.at += size;
            (word >> (8 * size)) as u8
        })
    }

    #[inline(always)]
    fn varint(&mut self) -> u64 {
        let word = self.word_at(self.at);
        let last_bytes = !word & CONTINUATION_BITS;
        if last_bytes != 0 {
            self.at += last_bytes.trailing_zeros() as usize / 8 + 1;
            gather(word & (last_bytes ^ (last_bytes - 1)))
        } else {
            let top = self.word_at(self.at + 8) & 0xff;
            self.at += 9 + (top >> 7) as usize;
            gather(word) | top << 56
        }
    }

    #[inline(always)]
    fn short_varint(&mut self, first: u8) -> u64 {
        if first < 0x80 {
            self.at += 1;
            first.into()
        } else {
            self.varint()
        }
    }

    #[inline(always)]
    pub fn number(&mut self, field: Field) -> Option<u64> {
        self.tag(field, VARINT).map(|_| self.varint())
    }

    /// As `number`, for one that usually fits a byte.
    #[inline(always)]
    pub fn id(&mut self, field: Field) -> Option<u64> {
        let first = self.tag(field, VARINT)?;
        Some(self.short_varint(first))
    }

    pub fn real(&mut self, field: Field) -> Option<f64> {
        self.tag(field, FIXED64)?;
        self.at += 8;
        Some(f64::from_bits(self.word_at(self.at - 8)))
    }

    /// Takes only the tag and length of a field, and returns the length.
    #[inline(always)]
    pub fn length(&mut self, field: Field) -> Option<u64> {
        let first = self.tag(field, DELIMITED)?;
        Some(self.short_varint(first))
    }

    #[inline(always)]
    pub fn message(&mut self, field: Field) -> Option<Cursor<'a>> {
        let mut inner = *self;
        let size = inner.length(field)?;
        if size > self.end.checked_sub(inner.at)? as u64 {
            return None;
        }
        inner.end = inner.at + size as usize;
        self.at = inner.end;
        Some(inner)
    }

    pub fn bytes(&mut self, field: Field) -> Option<&'a [u8]> {
        self.message(field).map(|inner| &inner.bytes[inner.at..inner.end])
    }
}

#[cold]
fn last_word(bytes: &[u8], at: usize) -> u64 {
    bytes.get(at..).unwrap_or_default().iter().rfold(0, |word, &byte| word << 8 | u64::from(byte))
}

#[cfg(test)]
mod tests {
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
            let contents: Vec<u8> = (0..size).map(|index| index as u8).collect();
            let (mut nested, mut plain) = (Buffer::default(), Buffer::default());
            nested.message(2045, |inner| inner.raw(&contents));
            plain.bytes(2045, &contents);
            assert!(nested.take(Vec::new()) == plain.take(Vec::new()), "{size} bytes");
        }
    }
}
