//! Reads strings and arrays from the program's memory, which may be unreadable at any point.

use core::cmp::Ordering;

use itt_abi::PAGE_SIZE;
use itt_abi::events::{body_words, kind};
use itt_abi::scripts::{Blob, Extent, UNREADABLE};

use super::{Place, anchors};
use crate::record::writer::Writer;
use crate::record::{self, now};
use crate::x86_64::guarded_copy;

/// The most that is copied at a time. A string is copied first and searched afterwards, so it starts small.
const FIRST_PIECE: usize = 64;
const LARGEST_PIECE: usize = 2048;

pub fn record(kind: u32, place: Place, words: &mut [u64], blobs: &[Blob]) {
    let Some(writer) = record::acquire(0) else { return };
    let time = now();
    for blob in blobs {
        let outcome = copy(writer, time, blob);
        words.get_mut(usize::from(blob.word)).into_iter().for_each(|word| *word = outcome);
    }
    writer.make_room(size_of_val(words));
    writer.append(time, kind | place.fingerprint, place.stack, words);
    writer.release();
}

fn copy(writer: &Writer, time: u64, blob: &Blob) -> u64 {
    let unit = usize::from(blob.unit.max(1));
    let wanted = blob.count.min(blob.max.into()) as usize * unit;
    if blob.address == 0 && blob.count != 0 {
        return Blob::NULL;
    }
    let (mut copied, mut piece) =
        (0, if blob.extent == Extent::UntilZero { FIRST_PIECE } else { LARGEST_PIECE });
    while copied < wanted {
        let source = blob.address.wrapping_add(copied as u64);
        let length = (wanted - copied).min(piece).min(to_page_end(source).next_multiple_of(unit));
        writer.make_room(length);
        // SAFETY: there is room, and only this thread writes there.
        let body = unsafe { writer.body(length) };
        if !guarded_copy(body, source) {
            return copied as u64 | if blob.extent == Extent::Stack { 0 } else { Blob::FAULTED };
        }
        let kept = match blob.extent {
            Extent::UntilZero => first_zero(body, unit).unwrap_or(length),
            Extent::Exactly => length,
            Extent::Stack => {
                body.as_chunks_mut()
                    .0
                    .iter_mut()
                    .for_each(|word| *word = anchors::real_caller(u64::from_ne_bytes(*word)).to_ne_bytes());
                length
            }
        };
        writer.commit(time, kind::BLOB, kept as u64, body_words(kept));
        copied += kept;
        if kept < length {
            return copied as u64;
        }
        piece = LARGEST_PIECE.min(4 * piece);
    }
    let mut next = [0; 8];
    let next = next.get_mut(..unit).unwrap_or_default();
    let ends_here = blob.extent == Extent::UntilZero
        && guarded_copy(next, blob.address.wrapping_add(copied as u64))
        && first_zero(next, unit).is_some();
    copied as u64 | if blob.count > blob.max.into() && !ends_here { Blob::CUT } else { 0 }
}

fn to_page_end(address: u64) -> usize {
    PAGE_SIZE - address as usize % PAGE_SIZE
}

fn first_zero(bytes: &[u8], unit: usize) -> Option<usize> {
    if unit == 1 {
        return core::ffi::CStr::from_bytes_until_nul(bytes).ok().map(core::ffi::CStr::count_bytes);
    }
    bytes.chunks_exact(unit).position(|unit| unit.iter().all(|&byte| byte == 0)).map(|index| index * unit)
}

/// Reads only as far as the first difference.
pub fn compare(texts: &[Blob; 2]) -> u64 {
    let mut buffers = [[0; FIRST_PIECE]; 2];
    let mut done = 0u64;
    loop {
        let limits = texts.iter().map(|text| to_page_end(text.address.wrapping_add(done)));
        let piece = limits.fold(FIRST_PIECE, usize::min);
        let [left, right] = &mut buffers;
        let (Some(left), Some(right)) =
            (read(&texts[0], done, piece, left), read(&texts[1], done, piece, right))
        else {
            return UNREADABLE;
        };
        match left.cmp(right) {
            Ordering::Equal if left.len() == piece => done += piece as u64,
            order => return order as i64 as u64,
        }
    }
}

/// Gives fewer than `length` bytes only at the end of the text.
fn read<'a>(text: &Blob, from: u64, length: usize, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    let bytes = buffer.get_mut(..text.count.saturating_sub(from).min(length as u64) as usize)?;
    guarded_copy(bytes, text.address.wrapping_add(from)).then_some(())?;
    let end = first_zero(bytes, 1).filter(|_| text.extent == Extent::UntilZero);
    bytes.get(..end.unwrap_or(bytes.len()))
}
