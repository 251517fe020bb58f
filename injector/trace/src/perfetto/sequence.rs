//! Packet sequences. Perfetto keeps interned names, a default track and a running clock for each.

use rustc_hash::FxHashMap;

use super::annotations::{self, BUILT_IN_NAMES};
use super::fields::{PACKET, clock, defaults, interned, packet};
use super::tracks::scope_track;
use super::wire::{Buffer, Encode, Field};
use crate::{Arg, Key, Label, Scope, ThreadKey, Timestamp};

/// Carries everything but the tasks on the tracks of live threads.
pub const SHARED_SEQUENCE: u64 = 1;
/// Thread `n` has sequence `n + FIRST_THREAD_SEQUENCE`.
pub const FIRST_THREAD_SEQUENCE: u64 = 2;
/// Interning id 0 means none, so a label or domain `n` has id `n + FIRST_ID`.
pub const FIRST_ID: u64 = 1;

/// The text of every label, domain and key so far.
#[derive(Default)]
pub struct Names {
    labels: Vec<Box<str>>,
    label_domains: Vec<u32>,
    domains: Vec<Box<str>>,
    domain_numbers: FxHashMap<Box<str>, u32>,
    keys: Vec<Box<str>>,
}

impl Names {
    pub fn add_label(&mut self, name: &str, domain: &str) {
        let number = *self.domain_numbers.entry(domain.into()).or_insert_with(|| {
            self.domains.push(domain.into());
            self.domains.len() as u32 - 1
        });
        self.labels.push(name.into());
        self.label_domains.push(number);
    }

    pub fn add_key(&mut self, name: &str) {
        self.keys.push(name.into());
    }

    pub fn label(&self, label: Label) -> &str {
        text(&self.labels, label.0)
    }

    #[inline]
    pub fn domain_of(&self, label: Label) -> u32 {
        self.label_domains.get(label.0 as usize).copied().unwrap_or_default()
    }

    pub fn domain(&self, domain: u32) -> &str {
        text(&self.domains, domain)
    }
}

fn text(texts: &[Box<str>], number: u32) -> &str {
    texts.get(number as usize).map_or("", |text| text)
}

#[derive(Default)]
pub struct Sequence {
    pub id: u64,
    /// What the running clock reads. The shared sequence has none.
    now: Timestamp,
    labels: BitSet,
    domains: BitSet,
    keys: BitSet,
    has_built_in_names: bool,
}

impl Sequence {
    pub fn shared(out: &mut Buffer) -> Sequence {
        out.message(PACKET, |out| {
            out.id(packet::SEQUENCE, SHARED_SEQUENCE);
            out.id(packet::FLAGS, packet::FLAG_STATE_CLEARED);
        });
        Sequence { id: SHARED_SEQUENCE, ..Sequence::default() }
    }

    pub fn for_thread(out: &mut Buffer, thread: ThreadKey) -> Sequence {
        let id = u64::from(thread.0) + FIRST_THREAD_SEQUENCE;
        out.message(PACKET, |out| {
            out.id(packet::SEQUENCE, id);
            out.id(packet::FLAGS, packet::FLAG_STATE_CLEARED);
            out.message(packet::DEFAULTS, |out| {
                out.id(defaults::CLOCK, clock::DELTAS);
                out.message(defaults::EVENT, |out| {
                    out.number(defaults::EVENT_TRACK, scope_track(Scope::Thread(thread)));
                });
            });
            // Every clock starts at 0, because Perfetto rejects snapshots that go back in time.
            out.message(packet::CLOCK_SNAPSHOT, |out| {
                for id in [clock::BOOT_TIME, clock::DELTAS] {
                    out.message(clock::SNAPSHOT_CLOCK, |out| {
                        out.id(clock::ID, id);
                        out.id(clock::TIMESTAMP, 0);
                        out.id(clock::IS_INCREMENTAL, (id == clock::DELTAS).into());
                    });
                }
            });
        });
        Sequence { id, ..Sequence::default() }
    }

    /// Writes a thread's time as a step of its running clock, or in full if the clock has passed it.
    #[inline(always)]
    pub fn timestamp(&mut self, out: &mut impl Encode, time: Timestamp) {
        if time >= self.now {
            out.number(packet::TIMESTAMP, time.0 - self.now.0);
            self.now = time;
        } else {
            out.id(packet::CLOCK, clock::BOOT_TIME);
            out.number(packet::TIMESTAMP, time.0);
        }
    }

    #[inline(always)]
    pub fn intern_label(&mut self, out: &mut Buffer, names: &Names, label: Label) {
        if !self.labels.contains(label.0) {
            self.intern_new_label(out, names, label);
        }
    }

    #[cold]
    fn intern_new_label(&mut self, out: &mut Buffer, names: &Names, label: Label) {
        self.labels.insert(label.0);
        self.intern(out, interned::EVENT_NAME, u64::from(label.0) + FIRST_ID, names.label(label));
        let domain = names.domain_of(label);
        if !self.domains.contains(domain) {
            self.domains.insert(domain);
            self.intern(out, interned::CATEGORY, u64::from(domain) + FIRST_ID, names.domain(domain));
        }
    }

    /// Interns the keys of `args`, and those that the encoder adds itself.
    #[inline(always)]
    pub fn intern_keys(&mut self, out: &mut Buffer, names: &Names, args: &[Arg]) {
        if !std::mem::replace(&mut self.has_built_in_names, true) {
            for (id, name) in BUILT_IN_NAMES {
                self.intern(out, interned::ANNOTATION_NAME, id, name);
            }
        }
        for &Arg { key: key @ Key(number), .. } in args {
            if !self.keys.contains(number) {
                self.keys.insert(number);
                self.intern(
                    out,
                    interned::ANNOTATION_NAME,
                    annotations::key_id(key),
                    text(&names.keys, number),
                );
            }
        }
    }

    #[cold]
    fn intern(&self, out: &mut Buffer, table: Field, id: u64, text: &str) {
        intern(out, self.id, table, id, |out| out.bytes(interned::ENTRY_TEXT, text));
    }
}

/// Adds an entry to one of a sequence's tables of interned data.
pub fn intern(out: &mut Buffer, sequence: u64, table: Field, id: u64, fill: impl FnOnce(&mut Buffer)) {
    out.message(PACKET, |out| {
        out.id(packet::SEQUENCE, sequence);
        out.message(packet::INTERNED, |out| {
            out.message(table, |out| {
                out.number(interned::ENTRY_ID, id);
                fill(out);
            });
        });
    });
}

#[derive(Default)]
struct BitSet(Vec<u64>);

impl BitSet {
    #[inline(always)]
    fn contains(&self, number: u32) -> bool {
        self.0.get(number as usize / 64).is_some_and(|word| word >> (number % 64) & 1 != 0)
    }

    fn insert(&mut self, number: u32) {
        let index = number as usize / 64;
        self.0.resize(self.0.len().max(index + 1), 0);
        self.0[index] |= 1 << (number % 64);
    }
}
