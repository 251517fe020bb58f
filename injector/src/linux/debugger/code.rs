//! Writes and removes the patches in a stopped process, after moving its threads out of their way.

use itt_abi::PAGE_SIZE;
use itt_abi::trampolines::{Block, Origin, Patch};

use super::Error;
use super::contexts::Context;
use super::memory::Memory;
use super::resident::Resident;
use super::stopped::Stopped;
use crate::linux::maps::{Address, Maps};

/// How far up a stack the frames of signal handlers are looked for.
pub const HANDLER_DEPTH: u64 = 1 << 20;

pub fn patch(process: &mut Stopped, maps: &Maps, resident: &Resident) -> Result<(), Error> {
    // Were the injector killed half way, calls could be anchored that no unwinder knows how to cross.
    resident.silence(&process.memory)?;
    let (mut contexts, _) = process.contexts(maps, resident.code(), HANDLER_DEPTH);
    for (address, bytes) in resident.trampolines(&process.memory)? {
        let block = Block { address: address.0, bytes: &bytes };
        let patches: Vec<_> = block.patches().collect();
        for context in contexts.iter_mut().filter(|context| holding(&patches, context.pc).is_some()) {
            if let Some(moved) = block.replacement(context.pc.0) {
                process.redirect(context, Address(moved))?;
            }
        }
        rewrite(&process.memory, &patches, true)?;
    }
    Ok(resident.wake(&process.memory)?)
}

/// Threads may stay in the trampolines, which lead back into the original code as well as the patched.
pub fn unpatch(process: &mut Stopped, contexts: &mut [Context], block: Block) -> Result<(), Error> {
    let patches: Vec<_> = block.patches().collect();
    let holds = |process: &Stopped, patch: &Patch, bytes: &[u8]| {
        process.memory.read(Address(patch.address), bytes.len()).is_ok_and(|present| present == bytes)
    };
    for context in contexts.iter_mut() {
        // The patch may have been removed before, and the thread be in the program's own instructions.
        if let Some(patch) = holding(&patches, context.pc).filter(|patch| holds(process, patch, patch.bytes))
        {
            process.redirect(context, Address(patch.restart))?;
        }
    }
    rewrite(&process.memory, &patches, false)?;
    // A moved instruction can take any time, if it faults or repeats.
    for context in contexts {
        if let Some(home) = home_of(block, context.pc)
            && holding(&patches, home).is_some_and(|patch| holds(process, patch, patch.original))
        {
            process.redirect(context, home)?;
        }
    }
    Ok(())
}

/// Where the instruction that starts here was moved from.
fn home_of(block: Block, Address(pc): Address) -> Option<Address> {
    let origin = block.origin_at(pc).filter(|origin| block.address + u64::from(origin.offset) == pc)?;
    let is_instruction = origin.flags & (Origin::MOVED | Origin::REPLACES) != 0;
    is_instruction.then(|| Address(block.code().wrapping_add(origin.original.into())))
}

/// The innermost patch that covers this place.
fn holding<'a>(patches: &'a [Patch<'a>], Address(pc): Address) -> Option<&'a Patch<'a>> {
    let before = &patches[..patches.partition_point(|patch| patch.address <= pc)];
    // An island lies within a short jump's reach of its region's start.
    before.iter().rev().take(32).find(|patch| pc - patch.address < patch.bytes.len() as u64)
}

/// Patches that depend on each other lie close together, and go in one write.
fn rewrite(memory: &Memory, patches: &[Patch], patched: bool) -> Result<(), Error> {
    let end = |patch: &Patch| patch.address.saturating_add(patch.bytes.len() as u64);
    for run in patches.chunk_by(|a, b| (a.address..end(a) + PAGE_SIZE as u64).contains(&b.address)) {
        let start = run[0].address;
        // The module may be gone, or half way to being unloaded.
        let Ok(present) =
            memory.read(Address(start), (run.iter().map(end).max().unwrap_or(start) - start) as usize)
        else {
            continue;
        };
        let with = |side: for<'a> fn(&'a Patch) -> &'a [u8]| {
            let mut bytes = present.clone();
            run.iter().for_each(|patch| {
                bytes[(patch.address - start) as usize..][..patch.bytes.len()].copy_from_slice(side(patch))
            });
            bytes
        };
        let (old, new) = (with(|patch| patch.original), with(|patch| patch.bytes));
        let is_ours =
            present.iter().zip(&old).zip(&new).all(|((present, old), new)| present == old || present == new);
        let wanted = if patched { new } else { old };
        if is_ours && wanted != present {
            memory.write(Address(start), &wanted)?;
        }
    }
    Ok(())
}
