//! Keeps a call's arguments for its exit.
//!
//! The table belongs to the process and is keyed by the call's place, so a call can be abandoned, or return
//! on another thread. If an entry has been crowded out, the values that need it are unreadable.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicU64};

use itt_abi::scripts::{MAX_SAVED, Saved};

use super::Place;
use crate::linux::sys;

const SLOTS: usize = 1 << 19;
const CANDIDATES: usize = 8;
const BEING_WRITTEN: u64 = 1;

struct Slot {
    key: AtomicU64,
    values: [AtomicU64; MAX_SAVED],
}

/// Mapped at its first use; only the pages that are touched take memory.
static TABLE: AtomicPtr<[Slot; SLOTS]> = AtomicPtr::new(core::ptr::null_mut());

fn table() -> Option<&'static [Slot; SLOTS]> {
    if TABLE.load(Acquire).is_null() {
        let length = size_of::<[Slot; SLOTS]>();
        let new = sys::map(length).ok()?;
        if TABLE.compare_exchange(core::ptr::null_mut(), new.cast(), AcqRel, Acquire).is_err() {
            // SAFETY: nothing else has seen it.
            unsafe { sys::unmap(new as u64, length as u64) };
        }
    }
    // SAFETY: it is never unmapped, and all zeroes is an empty table.
    unsafe { TABLE.load(Acquire).as_ref() }
}

/// The calls on one stack lie side by side, as they do on the stack.
fn candidates(place: Place, kind: u64) -> Option<(u64, impl Iterator<Item = &'static Slot> + Clone)> {
    let key =
        place.stack | u64::from((place.fingerprint | kind as u32).wrapping_mul(0x61c8_8647) >> 16) << 48;
    let (table, first) =
        (table()?, ((place.stack >> 4) + (place.stack >> 23).wrapping_mul(0x9e37_79b1)) as usize);
    Some((key, (0..CANDIDATES).map(move |step| &table[first.wrapping_add(step) % SLOTS])))
}

pub fn save(place: Place, saved: &Saved) {
    let Some((key, slots)) = candidates(place, saved.kind) else { return };
    let claim = |slot: &&Slot, old| {
        old != BEING_WRITTEN && slot.key.compare_exchange(old, BEING_WRITTEN, Acquire, Relaxed).is_ok()
    };
    let holding = |old| slots.clone().find(|slot| slot.key.load(Relaxed) == old && claim(slot, old));
    let any = || slots.clone().find(|slot| claim(slot, slot.key.load(Relaxed)));
    if let Some(slot) = holding(key).or_else(|| holding(0)).or_else(any) {
        slot.values.iter().zip(saved.values).for_each(|(kept, value)| kept.store(value, Relaxed));
        slot.key.store(key, Release);
    }
}

pub fn restore(place: Place, saved: &mut Saved) -> Option<()> {
    let (key, mut slots) = candidates(place, saved.kind)?;
    let slot = slots.find(|slot| slot.key.load(Acquire) == key)?;
    saved.values = slot.values.each_ref().map(|value| value.load(Relaxed));
    slot.key.compare_exchange(key, 0, AcqRel, Relaxed).ok().map(drop)
}
