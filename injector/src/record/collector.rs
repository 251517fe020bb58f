//! Copies events out of the shared memory and frees their chunks.
//!
//! The program can overwrite any of that memory, so every field is read once and checked, and the
//! collector keeps its own account of which chunks are in use.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use itt_abi::Shared;
use itt_abi::events::{CHUNK_WORDS, Chunk, Record, chunk_state};
use itt_trace::{Gap, Nanos, Timestamp};
use rustc_hash::{FxHashMap, FxHashSet};

use super::packing::Packer;
use super::round::{ImageId, Notice, Round, WriterId};
use super::timeline::Reading;
use crate::linux::identity::Identities;
use crate::linux::process::{Pid, Watch, wait_for_any};
use crate::linux::session::wake;

const NAME_INTERVAL: Nanos = Nanos(200_000_000);

struct Held {
    index: usize,
    copied: usize,
}

#[derive(Default)]
struct Writer {
    /// By sequence number.
    chunks: BTreeMap<u32, Held>,
    next_sequence: u32,
    /// Its next chunk was missing at the last look too.
    waited: bool,
    wrote_since_naming: bool,
}

pub struct Collector<'a> {
    identities: &'a Identities,
    shared: &'static Shared,
    chunks: &'static [Chunk],
    /// The bits of `shared.claimed` that belong to a writer below.
    known: Vec<u64>,
    writers: FxHashMap<WriterId, Writer>,
    /// Each process's latest image.
    processes: FxHashMap<Pid, (ImageId, Watch)>,
    /// Found to have ended. One more look is needed to be sure of all their chunks.
    ending: Vec<(ImageId, Option<Reading>, bool)>,
    named_at: Timestamp,
    damaged: bool,
}

impl<'a> Collector<'a> {
    pub fn new(shared: &'static Shared, chunks: &'static [Chunk], identities: &'a Identities) -> Self {
        Self {
            identities,
            shared,
            chunks,
            known: vec![0; chunks.len().div_ceil(64)],
            writers: FxHashMap::default(),
            processes: FxHashMap::default(),
            ending: Vec::new(),
            named_at: Timestamp(0),
            damaged: false,
        }
    }

    /// Sleeps, but not past the end of a process, whose time is wanted.
    pub fn sleep(&mut self, timeout: Duration) {
        for pid in wait_for_any(self.processes.values().map(|(_, watch)| watch), timeout) {
            self.ending.extend(self.processes.remove(&pid).map(|(image, _)| (image, None, false)));
        }
    }

    pub fn collect(&mut self, reading: Reading, packed: Vec<u8>) -> Round {
        let mut round = Round { reading, packed, runs: Vec::new(), notices: Vec::new() };
        let ended = std::mem::take(&mut self.ending);
        self.discover(reading);
        let mut writers = std::mem::take(&mut self.writers);
        let (chunks, mut freed) = (self.chunks, false);
        for (&id, writer) in &mut writers {
            let start = round.packed.len();
            // Each chunk is free at once, so that its writer need not move on to memory that is cold.
            let sound = writer.copy(chunks, &mut Packer::new(&mut round.packed), |index| {
                self.free(index);
                freed = true;
            });
            self.damaged |= !sound;
            if round.packed.len() > start {
                round.runs.push((id, start..round.packed.len()));
                writer.wrote_since_naming = true;
            }
        }
        let gone: FxHashSet<_> = ended.iter().map(|&(image, ..)| image).collect();
        writers.retain(|id, writer| {
            let keep = !gone.contains(&id.image) && writer.next_sequence != u32::MAX;
            for held in writer.chunks.values().filter(|_| !keep) {
                self.free(held.index);
                freed = true;
            }
            keep
        });
        for (image, noticed, replaced) in ended {
            // The process may have run another program and ended, all between two looks.
            let replaced =
                replaced || self.processes.get(&image.pid).is_some_and(|(latest, _)| *latest > image);
            round.notices.push(Notice::ImageEnded { image, noticed: noticed.unwrap_or(reading), replaced });
        }
        self.writers = writers;
        if freed {
            self.shared.chunks_freed.fetch_add(1, Release);
            wake(&self.shared.chunks_freed);
        }
        self.read_names(&mut round);
        round
    }

    /// What the whole recording is known to lack. `intact` is false if payloads have lost the injector.
    pub fn losses(&self, intact: bool) -> Option<Gap> {
        let (events, reason) = match self.shared.lost_events.load(Relaxed) {
            _ if self.damaged || !intact => {
                (1, "the program overwrote the shared memory; an unknown number is missing")
            }
            0 => return None,
            events => (events, "more threads were alive at once than there are buffers"),
        };
        Some(Gap::Lost { events, reason: reason.into() })
    }

    fn discover(&mut self, reading: Reading) {
        for word in 0..self.known.len() {
            let claimed = self.shared.claimed[word].load(Acquire);
            if self.known[word] & !claimed != 0 {
                self.damaged = true;
                self.shared.claimed[word].fetch_or(self.known[word], Relaxed);
            }
            let mut new = claimed & !self.known[word];
            while new != 0 {
                let bit = new.trailing_zeros() as usize;
                new &= new - 1;
                if self.adopt(word * 64 + bit, reading) {
                    self.known[word] |= 1 << bit;
                }
            }
        }
    }

    /// Returns false if the chunk has no valid header, or none yet.
    fn adopt(&mut self, index: usize, reading: Reading) -> bool {
        let Some(Chunk { header, .. }) = self.chunks.get(index) else { return false };
        match header.state.load(Acquire) {
            chunk_state::FREE => return false,
            chunk_state::OPEN | chunk_state::FULL | chunk_state::LAST => {}
            _ => {
                self.damaged = true;
                self.free(index);
                return false;
            }
        }
        let image = ImageId {
            pid: self.identities.process(header.pid.load(Relaxed)),
            serial: header.image.load(Relaxed),
        };
        let id = WriterId {
            image,
            tid: self.identities.thread(image.pid, header.tid.load(Relaxed)),
            serial: header.writer.load(Relaxed),
        };
        let (latest, _) = self.processes.entry(image.pid).or_insert_with(|| (image, Watch::new(image.pid)));
        if *latest != image {
            let older = std::mem::replace(latest, image.max(*latest)).min(image);
            self.ending.push((older, Some(reading), true));
        }
        let chunks = &mut self.writers.entry(id).or_default().chunks;
        if let Some(twin) = chunks.insert(header.sequence.load(Relaxed), Held { index, copied: 0 }) {
            self.damaged = true;
            self.free(twin.index);
        }
        true
    }

    fn free(&mut self, index: usize) {
        self.chunks[index].header.state.store(chunk_state::FREE, Relaxed);
        self.known[index / 64] &= !(1 << (index % 64));
        self.shared.claimed[index / 64].fetch_and(!(1 << (index % 64)), Release);
    }

    /// Threads report their names as they start and end, but a crash ends them without a word.
    fn read_names(&mut self, round: &mut Round) {
        if round.reading.time.since(self.named_at) < NAME_INTERVAL {
            return;
        }
        self.named_at = round.reading.time;
        for (&WriterId { image: ImageId { pid, .. }, tid, .. }, writer) in &mut self.writers {
            if std::mem::take(&mut writer.wrote_since_naming) {
                round.notices.extend(pid.thread_name(tid).map(|name| Notice::ThreadName { pid, tid, name }));
            }
        }
    }
}

impl Writer {
    /// Appends what is new, in order. Returns false on finding damage.
    fn copy(&mut self, chunks: &[Chunk], packer: &mut Packer, mut free: impl FnMut(usize)) -> bool {
        let mut sound = true;
        while let Some(mut first) = self.chunks.first_entry() {
            // A chunk that was claimed during the look may have been missed, but not twice.
            if *first.key() != self.next_sequence && !std::mem::replace(&mut self.waited, true) {
                break;
            }
            sound &= *first.key() == self.next_sequence;
            (self.next_sequence, self.waited) = (*first.key(), false);
            let held = first.get_mut();
            let chunk = &chunks[held.index];
            let state = chunk.header.state.load(Acquire);
            let used = chunk.header.used.load(Acquire) as usize / size_of::<Record>() * 2;
            let valid = matches!(state, chunk_state::OPEN | chunk_state::FULL | chunk_state::LAST)
                && (held.copied..=CHUNK_WORDS).contains(&used);
            if valid {
                let pairs = chunk.words[held.copied..used].as_chunks().0.iter();
                packer.add(pairs.map(|[first, second]| [first.load(Relaxed), second.load(Relaxed)]));
                held.copied = used;
            }
            sound &= valid;
            if valid && state == chunk_state::OPEN {
                break;
            }
            free(first.remove().index);
            self.next_sequence =
                if state == chunk_state::LAST { u32::MAX } else { self.next_sequence.saturating_add(1) };
        }
        sound
    }
}
