//! Gives anchored calls their real return address back, since unwinders are about to forget the payload.
//!
//! The payload must be silent, so that no new call is anchored.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use itt_abi::PAGE_SIZE;
use itt_abi::resident::{ANCHOR_BITS, ANCHOR_RETURN, ANCHOR_SIZE};
use rustc_hash::{FxHashMap, FxHashSet};

use super::PATIENCE;
use super::memory::Memory;
use super::resident::Resident;
use super::stopped::Stopped;
use crate::linux::maps::{Address, Maps};
use crate::linux::process::Pid;

const STACK_DEPTH: u64 = 64 << 20;
/// A thread that has run, or been blocked, for this long has left any unwinder that it was in.
pub const SETTLING_TIME: Duration = Duration::from_millis(2);
const PAGES_AT_ONCE: usize = 512;
/// In a word of `pagemap`: the page is in memory or in swap.
const PAGE_IN_USE: u64 = 3 << 62;

pub struct Anchors {
    first: Address,
    /// Where the return addresses that they stand for are kept.
    table: Address,
    /// The places that have been seen to hold one.
    slots: FxHashSet<Address>,
    /// When each thread last showed a new place, and its processor time then.
    unsettled: FxHashMap<Pid, (Instant, Duration)>,
    is_first_look: bool,
}

impl Anchors {
    pub fn of(resident: &Resident, memory: &Memory) -> io::Result<Self> {
        let [first, table] = resident.anchor_tables(memory)?;
        Ok(Self {
            first,
            table,
            slots: Default::default(),
            unsettled: Default::default(),
            is_first_look: true,
        })
    }

    pub fn were_used(&self, memory: &Memory) -> bool {
        memory.words(self.table, 1 << ANCHOR_BITS).is_ok_and(|returns| returns.iter().any(|&word| word != 0))
    }

    /// Searches the threads' stacks. Returns false if an unwinder may be half way across an anchor, which
    /// shows as a new copy of it.
    pub fn search_threads(&mut self, process: &Stopped, maps: &Maps, resident: &Resident) -> bool {
        let (contexts, stacks) = process.contexts(maps, resident.code(), STACK_DEPTH);
        let (mut holders, mut changed) = (FxHashSet::default(), FxHashSet::default());
        for stack in &stacks {
            for slot in self.slots_in(stack.start, &stack.words) {
                holders.insert(stack.thread);
                changed.extend(self.slots.insert(slot).then_some(stack.thread));
            }
        }
        // A thread that was in the payload as that fell silent may still make one.
        let inside = contexts.iter().filter(|context| resident.code().contains(&context.pc));
        let inside: Vec<_> = inside.map(|context| context.thread).collect();
        holders.extend(&inside);
        if std::mem::take(&mut self.is_first_look) {
            changed.extend(inside);
        }
        for tid in changed.into_iter().map(|index| process.threads[index].tid) {
            self.unsettled.insert(tid, (Instant::now(), processor_time(tid)));
        }
        holders.into_iter().map(|index| &process.threads[index]).all(|thread| {
            self.unsettled.get(&thread.tid).is_none_or(|&(since, used)| {
                let run = || processor_time(thread.tid).saturating_sub(used);
                (if thread.is_blocked() { since.elapsed() } else { run() }) >= SETTLING_TIME
            })
        })
    }

    /// Searches the memory that may hold the stacks of parked fibers, while the process runs. The smallest
    /// mappings come first, in case the time does not suffice for all.
    pub fn search_heap(&mut self, pid: Pid, memory: &Memory, maps: &Maps) -> io::Result<()> {
        let pagemap = File::open(pid.live_thread().proc_path("pagemap"))?;
        let deadline = Instant::now() + PATIENCE;
        let anonymous = maps.iter().filter(|mapping| mapping.writable && mapping.inode == 0);
        let mut ranges: Vec<_> =
            anonymous.map(|mapping| mapping.range.start.0..mapping.range.end.0).collect();
        ranges.sort_by_key(|range| range.end - range.start);
        let pieces = ranges.into_iter().flat_map(|range| {
            let end = range.end;
            range
                .step_by(PAGES_AT_ONCE * PAGE_SIZE)
                .map(move |start| (start, (end - start) as usize / PAGE_SIZE))
        });
        for (start, pages) in pieces.take_while(|_| Instant::now() < deadline) {
            // Reading the others would give them page tables.
            let mut flags = vec![0u64; pages.min(PAGES_AT_ONCE)];
            pagemap.read_exact_at(bytemuck::cast_slice_mut(&mut flags), start / PAGE_SIZE as u64 * 8)?;
            let mut at = Address(start);
            for run in flags.chunk_by(|a, b| (a & PAGE_IN_USE == 0) == (b & PAGE_IN_USE == 0)) {
                if run[0] & PAGE_IN_USE != 0 {
                    let words = memory.words(at, run.len() * PAGE_SIZE / 8).unwrap_or_default();
                    self.slots.extend(self.slots_in(at, &words));
                }
                at = at.plus(run.len() * PAGE_SIZE);
            }
        }
        Ok(())
    }

    /// In all the places found that still hold one.
    pub fn replace(&self, process: &Stopped) -> io::Result<()> {
        for &slot in &self.slots {
            // An anchor that runs a script may stand for another.
            let entry = || process.memory.word(slot).ok().and_then(|word| self.entry_for(word));
            for entry in std::iter::from_fn(entry).take(1 << ANCHOR_BITS) {
                process.memory.write(slot, &process.memory.read(entry, 8)?)?;
            }
        }
        Ok(())
    }

    fn slots_in(&self, start: Address, words: &[u64]) -> Vec<Address> {
        let found = words.iter().enumerate().filter(|&(_, &word)| self.entry_for(word).is_some());
        found.map(|(index, _)| start.plus(8 * index)).collect()
    }

    fn entry_for(&self, word: u64) -> Option<Address> {
        let offset = word.wrapping_sub(self.first.0);
        let is_anchor = offset < ANCHOR_SIZE << ANCHOR_BITS && offset % ANCHOR_SIZE == ANCHOR_RETURN;
        // The tables are unknown until the payload has started once.
        (is_anchor && self.first.0 != 0).then(|| self.table.plus(8 * (offset / ANCHOR_SIZE) as usize))
    }
}

fn processor_time(tid: Pid) -> Duration {
    let figures = std::fs::read_to_string(tid.proc_path("schedstat")).unwrap_or_default();
    Duration::from_nanos(figures.split(' ').next().and_then(|time| time.parse().ok()).unwrap_or(0))
}
