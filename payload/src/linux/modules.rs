//! Remembers which modules have been hooked, and their trampolines.
//!
//! The list lives here rather than in the injector so that a forked child inherits it. The loader's lock
//! orders all changes; signal handlers only read.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use itt_abi::PAGE_SIZE;
use itt_abi::control::{circumstance, request};
use itt_abi::resident::{MAX_MODULES, Module};
use itt_abi::trampolines::Block;

use super::loader::{self, Loaded};
use super::sys;
use crate::control::Conversation;
use crate::record;
use crate::scripts::anchors;
use crate::session::RESIDENT;
use crate::x86_64::routine_table;

// SAFETY: all zeroes is an unused entry.
static MODULES: [Module; MAX_MODULES] = unsafe { core::mem::zeroed() };
/// What holds at the loader's next report.
static CIRCUMSTANCES: AtomicU64 = AtomicU64::new(0);

fn known() -> impl Iterator<Item = &'static Module> {
    MODULES
        .iter()
        .take(RESIDENT.modules_used.load(Acquire) as usize)
        .filter(|module| module.loaded.load(Acquire) != 0)
}

fn find(bias: u64) -> Option<&'static Module> {
    known().find(|module| module.bias.load(Relaxed) == bias)
}

fn remember(bias: u64) {
    RESIDENT.modules.store(MODULES.as_ptr() as u64, Relaxed);
    if let Some((module, used)) = MODULES.iter().zip(1..).find(|(module, _)| module.loaded.load(Relaxed) == 0)
    {
        module.bias.store(bias, Relaxed);
        module.loaded.store(1, Release);
        RESIDENT.modules_used.fetch_max(used, Release);
    }
}

/// # Safety
/// Nothing may run in its trampolines again.
unsafe fn forget(module: &Module) {
    let (address, length) = (module.trampolines.load(Relaxed), module.length.swap(0, Relaxed));
    module.loaded.store(0, Release);
    anchors::forget_scripts(address..address + length);
    // Trampolines that are not page-aligned lie in the module's own last page.
    if length != 0 && address.is_multiple_of(PAGE_SIZE as u64) {
        // SAFETY: the caller's promise.
        unsafe { sys::unmap(address, length) };
    }
}

/// # Safety
/// Nothing may run in any trampolines again.
pub unsafe fn forget_all() {
    // SAFETY: the caller's promise.
    known().for_each(|module| unsafe { forget(module) });
}

/// Has the injector hook the modules that are new. `loader_hook` is 0 if it is not to be hooked.
pub fn announce(
    request: u32,
    circumstances: u64,
    loader_hook: u64,
    modules: impl Iterator<Item = Loaded>,
) -> Option<()> {
    let mut conversation = Conversation::open()?;
    conversation.push(&[routine_table(), circumstances, loader_hook]);
    for Loaded { bias, inside } in modules {
        let new = find(bias).is_none();
        if new {
            remember(bias);
        }
        conversation.push(&[bias, inside, new.into()]);
    }
    conversation.ask(request)
}

/// At start-up the loader reports modules after relocating them; in `dlopen`, before.
pub fn expect_start_up() {
    CIRCUMSTANCES.store(circumstance::RELOCATED, Relaxed);
}

/// Forgets the modules that have gone, and has the new ones hooked.
pub fn on_loader_change() {
    if loader::is_changing() {
        return;
    }
    for module in
        known().filter(|module| loader::modules().all(|loaded| loaded.bias != module.bias.load(Relaxed)))
    {
        // SAFETY: only the module's code, now gone, jumped there.
        unsafe { forget(module) };
    }
    let circumstances = CIRCUMSTANCES.swap(0, Relaxed);
    if loader::modules().any(|loaded| find(loaded.bias).is_none()) && record::is_recording() {
        announce(request::MODULES, circumstances, 0, loader::modules());
    }
}

pub fn adopt_trampolines(bias: u64, block: Block) {
    if let Some(module) = find(bias) {
        module.trampolines.store(block.address, Relaxed);
        module.length.store(block.bytes.len() as u64, Release);
    }
}

/// The trampolines that hold `pc`. They stay mapped while a thread runs in them.
pub fn trampolines_at(pc: u64) -> Option<Block<'static>> {
    known().find_map(|module| {
        let (length, address) = (module.length.load(Acquire), module.trampolines.load(Relaxed));
        (pc.wrapping_sub(address) < length).then(|| {
            // SAFETY: the injector wrote that many bytes there.
            let bytes = unsafe { core::slice::from_raw_parts(address as *const u8, length as usize) };
            Block { address, bytes }
        })
    })
}
