//! Finds the calling thread's writer, without thread-local storage.
//!
//! A thread's identity is the thread id that its C library keeps in the thread control block: one load
//! away, and there whether the payload was preloaded or only mapped. A table maps identities to writers.
//! The kernel wipes the table in a forked child, which then starts afresh. A `vfork` child has its
//! parent's identity, so for a while the fast path is closed to both and the kernel is asked who is who.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};

use itt_abi::control::request;
use itt_abi::events::{MAX_CHUNKS, chunk_state};

use super::writer::{Writer, divert};
use crate::control;
use crate::linux::sys;
use crate::session::{RESIDENT, Session, config};
use crate::x86_64::thread_word;

/// Each writer holds a chunk, and some chunks must be left to circulate.
const MAX_WRITERS: usize = MAX_CHUNKS / 4 * 3;
/// A handler that jumps out of a probe leaves its writer busy for ever. Past this many, one is taken back.
const MAX_NESTING: usize = 8;
/// Where musl and glibc keep the thread id.
const IDENTITY_OFFSETS: [u64; 2] = [0x30, 0x2d0];

#[repr(C, align(4096))]
pub struct Process {
    /// For the low 16 bits of an identity, the byte offset in `writers` of the writer last used.
    pub current: [AtomicU32; 1 << 16],
    /// By the same index, the key of a thread that is known not to block the signals of a fault.
    pub faults_allowed: [AtomicU32; 1 << 16],
    pub writers: [Writer; MAX_WRITERS],
    writers_used: AtomicUsize,
    /// The image's serial number (0 if it is not recorded) above its pid; 0 in a new child.
    image_and_pid: AtomicU64,
}

// SAFETY: all zeroes is a process without writers.
pub static PROCESS: Process = unsafe { core::mem::zeroed() };
/// Failing a thread id, offset 0 holds the block's own address, which serves as well.
pub static IDENTITY_OFFSET: AtomicU64 = AtomicU64::new(0);
/// Inherited by children, whose pids mean nothing to the injector either.
static IN_OTHER_NAMESPACE: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
pub enum Sharing {
    /// With a `vfork` child, which has gone by the time that this thread runs again.
    UntilResumed = 1,
    ForGood = 2,
}

pub fn start(session: Session) -> Option<()> {
    // SAFETY: all zeroes is a valid `Process`, which is page-aligned.
    unsafe { sys::wipe_on_fork(&PROCESS) }.ok()?;
    find_identity();
    PROCESS.image_and_pid.store(u64::from(session.serial()) << 32 | u64::from(sys::getpid()), Relaxed);
    // Now, so that a program that later confines itself sees no system call of ours on this thread.
    super::acquire(0)?.release();
    Some(())
}

/// A static program has no control block when the payload arrives, so this is tried again before its first
/// thread is made. The writers in use keep their chunks, and the injector merges them with the new ones.
pub fn find_identity() {
    if IDENTITY_OFFSET.load(Relaxed) == 0 {
        let tid = sys::gettid();
        let offset = IDENTITY_OFFSETS.into_iter().find(|&offset| thread_word(offset) == tid);
        IDENTITY_OFFSET.store(offset.unwrap_or(0), Relaxed);
    }
}

/// Forgets every thread. None may be writing.
pub fn reset() {
    all_writers().iter().for_each(abandon);
    PROCESS.image_and_pid.store(0, Relaxed);
    PROCESS
        .faults_allowed
        .iter()
        .filter(|entry| entry.load(Relaxed) != 0)
        .for_each(|entry| entry.store(0, Relaxed));
}

fn key() -> u32 {
    !thread_word(IDENTITY_OFFSET.load(Relaxed))
}

pub fn note_faults_allowed(allowed: bool) {
    let (key, wanted) = (key(), if allowed { key() } else { 0 });
    let entry = &PROCESS.faults_allowed[usize::from(!key as u16)];
    // Reading first leaves the page untouched in a program whose rules read no memory.
    if entry.load(Relaxed) != wanted {
        entry.store(wanted, Relaxed);
    }
}

fn all_writers() -> &'static [Writer] {
    PROCESS.writers.get(..PROCESS.writers_used.load(Acquire)).unwrap_or_default()
}

fn writers_of(key: u32) -> impl Iterator<Item = &'static Writer> + Clone {
    all_writers().iter().filter(move |writer| writer.owner.load(Relaxed) == key)
}

/// The image's serial number, or 0 if this process is not recorded.
fn child_image() -> u32 {
    let session = Session::live().filter(|_| config().follow_children != 0);
    if session.is_some() && sys::getppid() == 0 && !IN_OTHER_NAMESPACE.swap(true, Relaxed) {
        control::notify(request::FOREIGN);
    }
    session.filter(|_| !IN_OTHER_NAMESPACE.load(Relaxed)).map_or(0, Session::serial)
}

fn image_and_pid() -> (u32, u32) {
    if PROCESS.image_and_pid.load(Relaxed) == 0 {
        let image = child_image();
        RESIDENT.dormant.fetch_or((image == 0).into(), Relaxed);
        let both = u64::from(image) << 32 | u64::from(sys::getpid());
        let _ = PROCESS.image_and_pid.compare_exchange(0, both, Relaxed, Relaxed);
    }
    let both = PROCESS.image_and_pid.load(Relaxed);
    ((both >> 32) as u32, both as u32)
}

pub fn is_recording() -> bool {
    image_and_pid().0 != 0
}

pub fn has_writer() -> bool {
    writers_of(key()).next().is_some()
}

pub fn has_other_threads() -> bool {
    let key = key();
    is_recording() && all_writers().iter().any(|writer| ![0, key].contains(&writer.owner.load(Relaxed)))
}

/// Marks a writer of this thread busy. If the process has none left, counts the event as lost.
pub fn claim_writer() -> Option<&'static Writer> {
    let key = key();
    let slot = &PROCESS.current[usize::from(!key as u16)];
    let usual = PROCESS.writers.get(slot.load(Relaxed) as usize / size_of::<Writer>());
    if let Some(writer) = usual.filter(|writer| writer.key.load(Relaxed) == key && take(writer)) {
        return Some(writer);
    }
    let host = writers_of(key).find(|writer| writer.sharing.load(Relaxed) != 0);
    let tid = host.map(|_| sys::gettid());
    let shared = host.is_some_and(|host| !end_sharing(host, tid));
    let mine = writers_of(key).filter(|writer| tid.is_none_or(|tid| writer.tid.load(Relaxed) == tid));
    let found = mine.clone().find(|writer| take(writer)).or_else(|| mine.clone().nth(MAX_NESTING));
    let Some(writer) = found.or_else(|| new_writer(key)) else {
        if let Some(session) = Session::live() {
            session.shared.lost_events.fetch_add(1, Relaxed);
        }
        return None;
    };
    if !shared && config().system_clock == 0 {
        writer.key.store(key, Relaxed);
        slot.store((&raw const *writer as usize - PROCESS.writers.as_ptr() as usize) as u32, Relaxed);
    }
    Some(writer)
}

fn take(writer: &Writer) -> bool {
    !writer.busy.swap(true, Relaxed)
}

/// Once the host runs again, its `vfork` child has gone.
fn end_sharing(host: &Writer, tid: Option<u32>) -> bool {
    let host_tid = host.tid.load(Relaxed);
    let over = host.sharing.load(Relaxed) == Sharing::UntilResumed as u32 && tid == Some(host_tid);
    if over {
        writers_of(host.owner.load(Relaxed))
            .filter(|writer| writer.tid.load(Relaxed) != host_tid)
            .for_each(abandon);
        host.sharing.store(0, Relaxed);
    }
    over
}

fn new_writer(key: u32) -> Option<&'static Writer> {
    let (mut image, process_pid) = image_and_pid();
    let limit = MAX_WRITERS.min(config().chunks as usize / 4 * 3);
    let (index, writer) = PROCESS.writers.iter().take(limit).enumerate().find(|(_, writer)| {
        writer.owner.load(Relaxed) == 0 && writer.owner.compare_exchange(0, !0, Acquire, Relaxed).is_ok()
    })?;
    let pid = sys::getpid();
    if pid != process_pid && image != 0 {
        image = child_image();
    }
    writer.busy.store(true, Relaxed);
    writer.image.store(image, Relaxed);
    writer.pid.store(pid, Relaxed);
    writer.tid.store(sys::gettid(), Relaxed);
    writer.serial.store(Session::live().map_or(0, Session::serial), Relaxed);
    writer.sequence.store(0, Relaxed);
    writer.limit.store(0, Relaxed);
    writer.owner.store(key, Release);
    PROCESS.writers_used.fetch_max(index + 1, Release);
    Some(writer)
}

/// Runs before this thread makes a child that will have the same identity.
pub fn share_identity(sharing: Sharing) {
    let Some(host) = super::acquire(0) else { return };
    host.sharing.fetch_max(sharing as u32, Relaxed);
    for writer in writers_of(key()) {
        writer.key.store(0, Relaxed);
    }
    host.release();
}

pub fn release_writers() {
    let tid = sys::gettid();
    writers_of(key()).filter(|writer| writer.tid.load(Relaxed) == tid).for_each(release);
}

/// The state of the process when a signal interrupted a probe.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Interrupted {
    pid: u32,
    writers: u32,
}

impl Interrupted {
    pub const NOTHING: Self = Self { pid: 0, writers: 0 };

    pub fn now() -> Self {
        Self { pid: PROCESS.image_and_pid.load(Relaxed) as u32, writers: all_writers().len() as u32 }
    }

    /// If the handler has forked, the child goes back into a probe whose writer is wiped and whose chunk is
    /// the parent's. The parent records that event, so here it is made to go nowhere.
    pub fn resume(self, registers: &mut [u64]) {
        if self.pid == 0 || self.pid == Self::now().pid {
            return;
        }
        release_writers();
        let writers = PROCESS.writers.iter().take(self.writers as usize);
        writers.filter(|writer| writer.owner.load(Relaxed) == 0).for_each(Writer::discard);
        if let Some(session) = Session::live() {
            registers.iter_mut().for_each(|register| divert(register, session.chunks()));
        }
    }
}

/// For a writer whose chunk the injector has taken back.
fn abandon(writer: &Writer) {
    writer.chunk.store(core::ptr::null_mut(), Relaxed);
    release(writer);
}

fn release(writer: &Writer) {
    writer.key.store(0, Relaxed);
    writer.sharing.store(0, Relaxed);
    writer.seal(chunk_state::LAST);
    free_scratch(writer);
    writer.owner.store(0, Release);
}

/// Memory that stays valid until this thread asks again. It goes with the writer, so that a `vfork` child
/// that succeeds in `exec` leaves nothing behind in its parent.
pub fn scratch(length: usize) -> Option<*mut u8> {
    let writer = super::acquire(0)?;
    free_scratch(writer);
    let memory = sys::map(length).ok();
    if let Some(memory) = memory {
        writer.scratch.store(memory as u64, Relaxed);
        writer.scratch_length.store(length as u64, Relaxed);
    }
    writer.release();
    memory
}

fn free_scratch(writer: &Writer) {
    let length = writer.scratch_length.swap(0, Relaxed);
    if length != 0 {
        // SAFETY: `scratch` promised the memory only until now.
        unsafe { sys::unmap(writer.scratch.load(Relaxed), length) };
    }
}
