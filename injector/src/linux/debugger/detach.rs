//! Leaves a process as it was.
//!
//! The payload is silenced first, and anchored calls get their real return address back. Then the code is
//! restored, and once no thread is left in a probe, the memory is given up.

use std::os::unix::fs::MetadataExt;
use std::time::Instant;

use itt_abi::resident::command::RETIRE;
use itt_abi::trampolines::Block;

use super::anchors::{Anchors, SETTLING_TIME};
use super::code::{self, HANDLER_DEPTH};
use super::divert::{self, Diverted};
use super::memory::Memory;
use super::resident::Resident;
use super::stopped::Stopped;
use super::{Error, PATIENCE, handled_signals, permission, seccomp};
use crate::linux::maps::{Address, Maps};
use crate::linux::process::Pid;
use crate::linux::session::Session;

/// Children may fork while their parents are being detached.
const PASSES: usize = 8;

/// Detaches from `first`, and from every process that has come to share the session. Returns the failures.
pub fn detach_all(session: &Session, first: Pid) -> Vec<(Pid, Error)> {
    let inode = session.memory().metadata().map_or(0, |file| file.ino());
    let shares = |pid: &Pid| {
        Maps::read(*pid).is_ok_and(|maps| {
            maps.iter()
                .any(|mapping| mapping.inode == inode && mapping.file_name().starts_with("memfd:itt-inject"))
        })
    };
    let (mut failures, mut done) = (Vec::new(), vec![Pid(std::process::id())]);
    let mut pids: Vec<_> = [first].into_iter().filter(shares).collect();
    for _ in 0..PASSES {
        for &pid in &pids {
            match detach(pid) {
                // The code is restored in the first case, and is the other injector's in the second.
                Ok(()) | Err(Error::InProbes | Error::Recorded(_)) => {}
                Err(_) if pid.live_thread().status().is_dead() => {}
                Err(error) => failures.push((pid, error)),
            }
        }
        done.append(&mut pids);
        if !session.is_deserted(|| true) {
            pids.extend(Pid::all().into_iter().filter(|pid| !done.contains(pid)).filter(shares));
        }
        if pids.is_empty() {
            break;
        }
    }
    failures
}

/// Undoes what an injector that no longer listens has done, if any has.
pub(super) fn detach(pid: Pid) -> Result<(), Error> {
    let Some(resident) = Resident::find(&Maps::read(pid)?)? else { return Ok(()) };
    let memory = Memory::open(pid).map_err(|error| permission::explain(pid, error))?;
    if !needs_detaching(&resident, &memory)? {
        return Ok(());
    }
    resident.silence(&memory)?;
    let mut anchors = Anchors::of(&resident, &memory)?;
    let (mut deadline, mut unanchored, mut heap_searched) = (Instant::now() + PATIENCE, false, false);
    loop {
        let mut process = Stopped::stop(pid)?;
        let maps = Maps::read(pid)?;
        // It may have run another program meanwhile, or been taken over by another injector.
        let Some(resident) = Resident::find(&maps)? else { return Ok(()) };
        if !needs_detaching(&resident, &process.memory)? {
            return Ok(());
        }
        resident.silence(&process.memory)?;
        let last_try = process.by_signal || Instant::now() > deadline;
        if !unanchored && (anchors.search_threads(&process, &maps, &resident) || last_try) {
            if !heap_searched && anchors.were_used(&process.memory) {
                drop(process);
                // Not every kernel shows which pages are in use; the threads' own calls matter most.
                let _ = anchors.search_heap(pid, &memory, &maps);
                (deadline, heap_searched) = (Instant::now() + PATIENCE, true);
                continue;
            }
            anchors.replace(&process)?;
            unanchored = true;
        }
        if unanchored && restore_code(&mut process, &maps, &resident)? {
            return retire(&mut process, &maps, &resident);
        } else if last_try {
            return Err(Error::InProbes);
        }
        drop(process);
        std::thread::sleep(SETTLING_TIME / 2);
    }
}

fn needs_detaching(resident: &Resident, memory: &Memory) -> Result<bool, Error> {
    match resident.injector(memory)? {
        Some(injector) => Err(Error::Recorded(injector)),
        None => Ok(resident.shared(memory)?.is_some()),
    }
}

/// Returns whether every thread has left the probes.
fn restore_code(process: &mut Stopped, maps: &Maps, resident: &Resident) -> Result<bool, Error> {
    let (mut contexts, _) = process.contexts(maps, resident.code(), HANDLER_DEPTH);
    let mut ours = vec![resident.code()];
    for (address, bytes) in resident.trampolines(&process.memory)? {
        code::unpatch(process, &mut contexts, Block { address: address.0, bytes: &bytes })?;
        ours.push(address..address.plus(bytes.len()));
    }
    let is_ours = |pc: Address| ours.iter().any(|range| range.contains(&pc));
    Ok(!contexts.iter().any(|context| is_ours(context.pc)) && !divert::is_under_way(process, maps))
}

fn retire(process: &mut Stopped, maps: &Maps, resident: &Resident) -> Result<(), Error> {
    // A filter that the process has installed since the attach is no reason to harm it.
    if seccomp::check(process).is_ok() {
        let mut thread = Diverted::new(process, maps)?;
        thread.call(resident.entry(), [RETIRE, handled_signals(thread.tid()), 0, 0, 0, 0])?;
    }
    Ok(())
}
