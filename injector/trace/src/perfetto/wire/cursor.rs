//! Decoding.

use super::{CONTINUATION_BITS, DELIMITED, FIXED64, Field, VARINT, tag};
use crate::Damage;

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

    #[inline(always)]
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

    #[inline(always)]
    pub fn bytes(&mut self, field: Field) -> Option<&'a [u8]> {
        self.message(field).map(|inner| &inner.bytes[inner.at..inner.end])
    }
}

#[cold]
fn last_word(bytes: &[u8], at: usize) -> u64 {
    bytes.get(at..).unwrap_or_default().iter().rfold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// Joins the low seven bits of each byte.
#[inline(always)]
fn gather(word: u64) -> u64 {
    let word = word & 0x007f_007f_007f_007f | (word & 0x7f00_7f00_7f00_7f00) >> 1;
    let word = word & 0x0000_3fff_0000_3fff | (word & 0x3fff_0000_3fff_0000) >> 2;
    word & 0x0fff_ffff | (word & 0x0fff_ffff_0000_0000) >> 4
}
