//! A thread's place in the shared memory.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, compiler_fence};

use itt_abi::events::{CHUNK_SIZE, Chunk, Record, chunk_state, kind};

use super::now;
use crate::linux::sys;
use crate::session::Session;

/// There is always room for this much, whatever body is asked for.
const MAX_RECORD: usize = 2 * size_of::<Record>();

/// Takes the events that nobody will read. Its writers race, which is harmless.
// SAFETY: all zeroes is a valid chunk.
static DISCARD: Chunk = unsafe { core::mem::zeroed() };

/// Only its own thread uses a writer. The fields are atomic because signal handlers interrupt that thread.
#[repr(C, align(128))]
pub struct Writer {
    /// The thread's identity, inverted so that it is never 0, while the fast path may use this writer.
    pub key: AtomicU32,
    /// A probe is writing. A signal handler that finds this set takes another writer.
    pub busy: AtomicBool,
    /// The next record's address.
    pub cursor: AtomicU64,
    /// There is room for a record while the cursor is below this.
    pub limit: AtomicU64,
    pub chunk: AtomicPtr<Chunk>,
    /// The same as `key`, for as long as the writer is in use.
    pub owner: AtomicU32,
    pub sharing: AtomicU32,
    /// 0 if events are to be discarded.
    pub image: AtomicU32,
    pub pid: AtomicU32,
    pub tid: AtomicU32,
    pub serial: AtomicU32,
    pub sequence: AtomicU32,
    pub scratch: AtomicU64,
    pub scratch_length: AtomicU64,
}

impl Writer {
    pub fn make_room(&self, body_size: usize) {
        if self.cursor.load(Relaxed) + (body_size as u64) < self.limit.load(Relaxed) {
            return;
        }
        self.seal(chunk_state::FULL);
        let session = Session::live().filter(|_| self.image.load(Relaxed) != 0);
        let mut stalled_since = None;
        let Some(chunk) = session.and_then(|session| claim_chunk(session, &mut stalled_since)) else {
            return self.discard();
        };
        let sequence = self.sequence.fetch_add(1, Relaxed);
        let header = &chunk.header;
        header.used.store(0, Relaxed);
        header.image.store(self.image.load(Relaxed), Relaxed);
        header.pid.store(self.pid.load(Relaxed), Relaxed);
        header.tid.store(self.tid.load(Relaxed), Relaxed);
        header.writer.store(self.serial.load(Relaxed), Relaxed);
        header.sequence.store(sequence, Relaxed);
        header.state.store(chunk_state::OPEN, Release);
        self.point_at(chunk);
        if sequence == 0 {
            self.append(now(), kind::THREAD_NAME, 0, &sys::thread_name());
        }
        if let Some(start) = stalled_since {
            self.append(now(), kind::STALL, 0, &[start, 0]);
        }
    }

    pub fn discard(&self) {
        self.point_at(&DISCARD);
        // Closes the fast path, whose clock readings are the larger part of a probe's cost.
        self.key.store(0, Relaxed);
    }

    /// The limit goes last, so that a probe that is abandoned midway leaves a writer that refills.
    fn point_at(&self, chunk: &'static Chunk) {
        let address = &raw const *chunk;
        self.chunk.store(address.cast_mut(), Relaxed);
        self.cursor.store(chunk.words.as_ptr() as u64, Relaxed);
        compiler_fence(Release);
        self.limit.store(address as u64 + (CHUNK_SIZE - MAX_RECORD) as u64, Relaxed);
    }

    /// Hands the chunk over to the injector.
    pub fn seal(&self, state: u32) {
        self.limit.store(0, Relaxed);
        // SAFETY: chunks are never unmapped.
        if let Some(chunk) = unsafe { self.chunk.swap(core::ptr::null_mut(), Relaxed).as_ref() } {
            chunk.header.state.store(state, Release);
        }
    }

    pub fn release(&self) -> &Self {
        compiler_fence(Release);
        self.busy.store(false, Relaxed);
        self
    }

    /// There must be room.
    pub fn append(&self, time: u64, tag: u32, stack: u64, words: &[u64]) {
        // SAFETY: there is room, and only this thread writes there.
        let body = unsafe { self.body(size_of_val(words)) }.as_chunks_mut().0;
        body.iter_mut().zip(words).for_each(|(place, word)| *place = word.to_ne_bytes());
        self.commit(time, tag, stack, words.len());
    }

    /// The place of the next record's body.
    ///
    /// # Safety
    /// There must be room, and no other reference to it.
    pub unsafe fn body<'a>(&self, length: usize) -> &'a mut [u8] {
        // SAFETY: the caller's promise; chunks stay mapped.
        unsafe {
            core::slice::from_raw_parts_mut(
                (self.cursor.load(Relaxed) as *mut u8).add(size_of::<Record>()),
                length,
            )
        }
    }

    /// Publishes a record whose body is in place.
    pub fn commit(&self, time: u64, tag: u32, stack: u64, body_words: usize) {
        let cursor = self.cursor.load(Relaxed);
        let end = cursor + (size_of::<Record>() + 8 * body_words) as u64;
        // SAFETY: `make_room` left space in a chunk that stays mapped.
        unsafe {
            (cursor as *mut [u64; 2]).write(Record::new(time, stack, tag).0);
            let chunk = &*self.chunk.load(Relaxed);
            self.cursor.store(end, Relaxed);
            chunk.header.used.store((end - chunk.words.as_ptr() as u64) as u32, Release);
        }
    }
}

/// Moves an address in one of the chunks to the same place in the one that nobody reads.
pub fn divert(address: &mut u64, chunks: &[Chunk]) {
    let offset = address.wrapping_sub(chunks.as_ptr() as u64);
    if offset < size_of_val(chunks) as u64 {
        *address = &raw const DISCARD as u64 + offset % CHUNK_SIZE as u64;
    }
}

/// Takes the lowest free chunk, whose pages are the likeliest to be mapped already. Waits for one rather
/// than drop events.
fn claim_chunk(session: Session, stalled_since: &mut Option<u64>) -> Option<&'static Chunk> {
    while session.is_live() {
        let freed = session.shared.chunks_freed.load(Acquire);
        let count = session.chunks().len();
        for (first, bits) in (0..count).step_by(64).zip(&session.shared.claimed) {
            loop {
                let bit = bits.load(Relaxed).trailing_ones() as usize;
                if bit == 64 || first + bit >= count {
                    break;
                }
                if bits.fetch_or(1 << bit, Acquire) & (1 << bit) == 0 {
                    return session.chunk(first + bit);
                }
            }
        }
        stalled_since.get_or_insert_with(now);
        sys::futex_wait(&session.shared.chunks_freed, freed, 50);
    }
    None
}
