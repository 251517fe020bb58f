//! Encoding.

use std::fmt;

use super::{CONTINUATION_BITS, DELIMITED, FIXED64, Field, VARINT, tag};

/// Appends fields to a message.
pub trait Encode {
    fn len(&self) -> usize;
    /// Appends the low `size` bytes of `word`.
    fn word(&mut self, word: u64, size: usize);
    /// Puts the length of all from `start` on in the byte that was kept for it, just before.
    fn close_message(&mut self, start: usize);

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
    fn number(&mut self, field: Field, value: u64) {
        let (tag, size) = tag(field, VARINT);
        self.word(tag, size);
        self.varint(value);
    }

    /// As `number`, for one that usually fits a byte.
    #[inline(always)]
    fn id(&mut self, field: Field, value: u64) {
        let (tag, size) = tag(field, VARINT);
        if value < 0x80 {
            self.word(tag | value << (8 * size), size + 1);
        } else {
            self.number(field, value);
        }
    }

    #[inline(always)]
    fn real(&mut self, field: Field, value: f64) {
        let (tag, size) = tag(field, FIXED64);
        self.word(tag, size);
        self.word(value.to_bits(), 8);
    }

    /// Appends a field whose contents `fill` writes.
    #[inline(always)]
    fn message(&mut self, field: Field, fill: impl FnOnce(&mut Self)) {
        let start = self.open_message(field);
        fill(self);
        self.close_message(start);
    }

    /// The first half of `message`, for the hot path: a closure cannot be forced inline.
    #[inline(always)]
    fn open_message(&mut self, field: Field) -> usize {
        let (tag, size) = tag(field, DELIMITED);
        self.word(tag, size + 1);
        self.len()
    }
}

/// Moves each seven of the low 56 bits to a byte of their own.
#[inline(always)]
fn spread(value: u64) -> u64 {
    let value = value & 0x0fff_ffff | (value & 0x00ff_ffff_f000_0000) << 4;
    let value = value & 0x0000_3fff_0000_3fff | (value & 0x0fff_c000_0fff_c000) << 2;
    value & 0x007f_007f_007f_007f | (value & 0x3f80_3f80_3f80_3f80) << 1
}

/// Bytes being encoded. It keeps spare room initialised, so that it can store whole words.
#[derive(Default)]
pub struct Buffer {
    bytes: Vec<u8>,
    len: usize,
}

impl Buffer {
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

    fn raw(&mut self, bytes: &[u8]) {
        self.room(bytes.len()).copy_from_slice(bytes);
        self.len += bytes.len();
    }

    pub fn bytes(&mut self, field: Field, bytes: impl AsRef<[u8]>) {
        let (tag, size) = tag(field, DELIMITED);
        self.word(tag, size);
        self.varint(bytes.as_ref().len() as u64);
        self.raw(bytes.as_ref());
    }

    /// Room for a few packets. [`ShortPackets::len`] must then go to `keep`.
    #[inline(always)]
    pub fn short_packets(&mut self) -> ShortPackets<'_> {
        let bytes = self.room(SHORT_ROOM).first_chunk_mut().expect("the room has this size");
        ShortPackets { bytes, len: 0 }
    }

    #[inline(always)]
    pub fn keep(&mut self, size: usize) {
        self.len += size;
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

impl Encode for Buffer {
    #[inline(always)]
    fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn word(&mut self, word: u64, size: usize) {
        self.room(8).copy_from_slice(&word.to_le_bytes());
        self.len += size;
    }

    #[inline(always)]
    fn close_message(&mut self, start: usize) {
        match self.len - start {
            size @ ..0x80 => self.bytes[start - 1] = size as u8,
            size => self.insert_long_size(start, size),
        }
    }
}

impl fmt::Write for Buffer {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.raw(text.as_bytes());
        Ok(())
    }
}

const SHORT_ROOM: usize = 256 + 8;

/// Takes messages of under 128 bytes, and under 256 bytes in all. A position of one byte needs no bounds
/// check and stays in a register, which makes this twice as fast as a `Buffer`.
pub struct ShortPackets<'a> {
    bytes: &'a mut [u8; SHORT_ROOM],
    len: u8,
}

impl Encode for ShortPackets<'_> {
    #[inline(always)]
    fn len(&self) -> usize {
        self.len.into()
    }

    #[inline(always)]
    fn word(&mut self, word: u64, size: usize) {
        self.bytes[usize::from(self.len)..][..8].copy_from_slice(&word.to_le_bytes());
        self.len += size as u8;
    }

    #[inline(always)]
    fn close_message(&mut self, start: usize) {
        debug_assert!(self.len() - start < 0x80);
        self.bytes[usize::from(start as u8 - 1)] = self.len - start as u8;
    }
}
