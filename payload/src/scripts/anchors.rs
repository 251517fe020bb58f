//! The anchors whose return runs a script. The others are handled in assembly alone.

use core::ops::Range;
use core::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use itt_abi::resident::{ANCHOR_BITS, ANCHOR_RETURN, ANCHOR_SIZE};

use crate::x86_64::anchor_tables;

/// They are the last quarter.
pub const FIRST_SCRIPTED: usize = 3 << (ANCHOR_BITS - 2);
const SCRIPTED: usize = (1 << ANCHOR_BITS) - FIRST_SCRIPTED;
const CANDIDATES: usize = 256;

/// The return address that each anchor stands for. An entry is set once and never changes, so an anchored
/// call needs no record of its own: it can be abandoned, copied, or resumed on another thread.
pub static ANCHORED: [AtomicU64; 1 << ANCHOR_BITS] = [const { AtomicU64::new(0) }; _];
static SCRIPTS: [AtomicU64; SCRIPTED] = [const { AtomicU64::new(0) }; _];
static HAS_SCRIPTS: AtomicBool = AtomicBool::new(false);

fn index_of(address: u64) -> Option<usize> {
    Some((address.wrapping_sub(anchor_tables()[0]) / ANCHOR_SIZE) as usize)
        .filter(|&index| index < ANCHORED.len())
}

/// The return address, then the one that it stands for if it is an anchor's, and so on.
fn chain(address: u64) -> impl Iterator<Item = u64> {
    let is_return = |address: &u64| address % ANCHOR_SIZE == ANCHOR_RETURN;
    core::iter::successors(Some(address), move |address| {
        Some(ANCHORED[index_of(*address).filter(|_| is_return(address))?].load(Relaxed))
    })
}

pub fn real_caller(address: u64) -> u64 {
    chain(address).last().unwrap_or(address)
}

/// The script of the anchor that holds this address, unless its module has gone.
pub fn script_of(address: u64) -> Option<u64> {
    Some(SCRIPTS.get(index_of(address)?.checked_sub(FIRST_SCRIPTED)?)?.load(Relaxed))
        .filter(|&script| script != 0)
}

/// Whether the script will run anyway, which keeps a chain of tail calls from growing.
pub fn is_awaited(return_address: u64, script: u64) -> bool {
    chain(return_address).any(|address| script_of(address) == Some(script))
}

/// The anchor that runs the script and then returns to this address, unless there is no room for one.
pub fn find(return_address: u64, script: u64) -> Option<u64> {
    let holds = |slot: &AtomicU64, value| match slot.load(Relaxed) {
        0 => slot.compare_exchange(0, value, Relaxed, Relaxed).map_or_else(|other| other == value, |_| true),
        present => present == value,
    };
    HAS_SCRIPTS.store(true, Relaxed);
    let first = ((return_address ^ script << 7).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize;
    let mut indices = (first..first + CANDIDATES).map(|index| index % SCRIPTED);
    let index = indices.find(|&index| {
        holds(&ANCHORED[FIRST_SCRIPTED + index], return_address) && holds(&SCRIPTS[index], script)
    })?;
    Some(anchor_tables()[0] + (FIRST_SCRIPTED + index) as u64 * ANCHOR_SIZE)
}

pub fn forget_scripts(code: Range<u64>) {
    let scripts = SCRIPTS.iter().take_while(|_| HAS_SCRIPTS.load(Relaxed));
    scripts.filter(|script| code.contains(&script.load(Relaxed))).for_each(|script| script.store(0, Relaxed));
}
