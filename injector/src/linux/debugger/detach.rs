//! Leaves a process as it was.
//!
//! The payload is silenced first, so that no new call is anchored. Anchored calls that end soon are waited
//! for, since an unwinder may be half way across one; the others get their real return address back. Then
//! the code is restored, and once no thread is left in a probe, the memory is given up.

use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use itt_abi::resident::command::RETIRE;
use itt_abi::trampolines::Block;
use rustc_hash::FxHashMap;

use super::code::{self, HANDLER_DEPTH};
use super::divert::Diverted;
use super::memory::Memory;
use super::resident::Resident;
use super::stopped::{Stopped, Thread};
use super::{Error, PATIENCE, handled_signals, seccomp};
use crate::linux::maps::{Address, Maps};
use crate::linux::process::Pid;
use crate::linux::session::Session;

const ANCHOR_DEPTH: u64 = 64 << 20;
/// A thread that has run, or been blocked, for this long has left any unwinder that it was in.
const SETTLING_TIME: Duration = Duration::from_millis(2);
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
            failures.extend(
                detach(pid).err().filter(|_| !pid.live_thread().status().is_dead()).map(|error| (pid, error)),
            );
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

fn detach(pid: Pid) -> Result<(), Error> {
    let Some(resident) = Resident::find(&Maps::read(pid)?)? else { return Ok(()) };
    resident.silence(&Memory::open(pid)?)?;
    let deadline = Instant::now() + PATIENCE;
    let (mut holders, mut unanchored) = (FxHashMap::default(), false);
    loop {
        let mut process = Stopped::stop(pid)?;
        let maps = Maps::read(pid)?;
        // It may have run another program meanwhile.
        let Some(resident) = Resident::find(&maps)? else { return Ok(()) };
        let last_try = process.by_signal || Instant::now() > deadline;
        unanchored = unanchored || unanchor(&process, &maps, &resident, &mut holders, last_try)?;
        if unanchored && withdraw(&mut process, &maps, &resident)? || last_try {
            return Ok(());
        }
        drop(process);
        std::thread::sleep(SETTLING_TIME / 2);
    }
}

/// `holders` keeps when each thread was first seen to have an anchor, and its processor time then.
fn unanchor(
    process: &Stopped,
    maps: &Maps,
    resident: &Resident,
    holders: &mut FxHashMap<Pid, (Instant, Duration)>,
    force: bool,
) -> Result<bool, Error> {
    let (contexts, stacks) = process.contexts(maps, ANCHOR_DEPTH);
    let real_return = resident.anchors(&process.memory)?;
    let mut anchors = Vec::new();
    for stack in &stacks {
        let found = stack.words.iter().enumerate().filter_map(|(index, &word)| {
            Some((stack.thread, stack.start.plus(8 * index), real_return(word)?))
        });
        anchors.extend(found);
    }
    // A thread in the payload may be about to make one.
    let inside =
        contexts.iter().filter(|context| resident.code().contains(&context.pc)).map(|context| context.thread);
    let mut threads: Vec<_> = anchors.iter().map(|&(thread, ..)| thread).chain(inside).collect();
    threads.dedup();
    let is_unsettled = |thread: &&Thread| {
        let used = processor_time(thread.tid);
        let &mut (since, used_then) = holders.entry(thread.tid).or_insert((Instant::now(), used));
        (if thread.is_blocked() { since.elapsed() } else { used.saturating_sub(used_then) }) < SETTLING_TIME
    };
    if threads.into_iter().map(|index| &process.threads[index]).filter(is_unsettled).count() > 0 && !force {
        return Ok(false);
    }
    for (_, slot, kept_at) in anchors {
        process.memory.write(slot, &process.memory.read(kept_at, 8)?)?;
    }
    Ok(true)
}

fn processor_time(tid: Pid) -> Duration {
    let figures = std::fs::read_to_string(tid.proc_path("schedstat")).unwrap_or_default();
    Duration::from_nanos(figures.split(' ').next().and_then(|time| time.parse().ok()).unwrap_or(0))
}

/// Restores the code. If no thread is in a probe, also has the payload give up its memory, and returns true.
pub(super) fn withdraw(process: &mut Stopped, maps: &Maps, resident: &Resident) -> Result<bool, Error> {
    resident.silence(&process.memory)?;
    let (contexts, _) = process.contexts(maps, HANDLER_DEPTH);
    let mut ours = vec![resident.code()];
    for (address, bytes) in resident.trampolines(&process.memory)? {
        code::unpatch(process, &contexts, Block { address: address.0, bytes: &bytes })?;
        ours.push(address..address.plus(bytes.len()));
    }
    let is_ours = |pc: Address| ours.iter().any(|range| range.contains(&pc));
    if contexts.iter().any(|context| is_ours(context.pc)) {
        return Ok(false);
    }
    // A filter that the process has installed since the attach is no reason to harm it.
    if seccomp::check(process).is_ok() {
        let mut thread = Diverted::new(process, maps)?;
        thread.call(resident.entry(), [RETIRE, handled_signals(thread.tid()), 0, 0, 0, 0])?;
    }
    Ok(true)
}
