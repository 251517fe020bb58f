//! The two files that a traced process opens: the payload and the shared memory.
//!
//! Neither has a name in any file system, so nothing can be left behind. A process reaches them through the
//! injector's entry in /proc, which only its own user can open.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, ensure};
use itt_abi::events::{CHUNK_SIZE, Chunk, MAX_CHUNKS};
use itt_abi::{Config, Shared};
use rustix::fs::{FlockOperation, MemfdFlags, SealFlags, fcntl_add_seals, flock, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap};
use rustix::process::{Resource, getrlimit};
use rustix::thread::futex;

use super::clock::Clock;

const PAYLOAD: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libitt_payload.so"));
const MIN_CHUNKS: usize = 64;

pub struct Session {
    pub shared: &'static Shared,
    pub chunks: &'static [Chunk],
    pub clock: Clock,
    memory: File,
    payload: File,
}

impl Session {
    /// Must be called on the main thread, whose end the payloads take for the injector's.
    pub fn create(follow_children: bool) -> anyhow::Result<Self> {
        let count = chunk_count()?;
        let size = Shared::size_with(count);
        let memory = sealable_file("itt-inject-events")?;
        memory.set_len(size as u64)?;
        fcntl_add_seals(&memory, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
        // SAFETY: the mapping is new and never removed, the file cannot shrink, and every field is an
        // atomic integer, so whatever other processes write is valid.
        let (shared, chunks) = unsafe {
            let access = ProtFlags::READ | ProtFlags::WRITE;
            let start =
                mmap(std::ptr::null_mut(), size, access, MapFlags::SHARED, &memory, 0)?.cast::<Shared>();
            (&*start, std::slice::from_raw_parts(start.add(1).cast(), count))
        };
        announce_death_in(&shared.injector)?;

        let session = Self {
            shared,
            chunks,
            clock: Clock::choose(),
            memory,
            payload: sealable_file("itt-inject-payload")?,
        };
        session.write_payload(follow_children)?;
        File::open(session.payload_path()).context("cannot reach its own files through /proc; mount it")?;
        Ok(session)
    }

    pub fn payload_path(&self) -> String {
        path_of(&self.payload)
    }

    fn write_payload(&self, follow_children: bool) -> anyhow::Result<()> {
        let field = |path: String| std::array::from_fn(|index| *path.as_bytes().get(index).unwrap_or(&0));
        let config = Config {
            marker: Config::MARKER,
            payload_path: field(self.payload_path()),
            shared_path: field(path_of(&self.memory)),
            chunks: self.chunks.len() as u32,
            injector_tid: std::process::id(),
            follow_children: follow_children.into(),
            system_clock: (self.clock == Clock::System).into(),
        };
        // SAFETY: `Config` is integers without padding.
        let bytes: [u8; size_of::<Config>()] = unsafe { std::mem::transmute(config) };
        let at = memchr::memmem::rfind(PAYLOAD, &Config::MARKER).context("the payload has no settings")?;
        for piece in [&PAYLOAD[..at], &bytes, &PAYLOAD[at + bytes.len()..]] {
            (&self.payload).write_all(piece)?;
        }
        Ok(fcntl_add_seals(
            &self.payload,
            SealFlags::SHRINK | SealFlags::GROW | SealFlags::WRITE | SealFlags::SEAL,
        )?)
    }

    /// Whether no process has the shared memory mapped, and `also` holds while none can map it.
    pub fn is_deserted(&self, also: impl FnOnce() -> bool) -> bool {
        let deserted = flock(&self.memory, FlockOperation::NonBlockingLockExclusive).is_ok() && also();
        let _ = flock(&self.memory, FlockOperation::Unlock);
        deserted
    }

    /// False once a program has overwritten the word by which payloads know that the injector is there.
    pub fn is_intact(&self) -> bool {
        self.shared.injector.load(Relaxed) == std::process::id()
    }
}

/// Leaves most of a limited address space to the program.
fn chunk_count() -> anyhow::Result<usize> {
    let limit = |resource| getrlimit(resource).current.map_or(usize::MAX, |bytes| bytes as usize);
    let by_file_size = limit(Resource::Fsize).saturating_sub(size_of::<Shared>()) / CHUNK_SIZE;
    ensure!(
        by_file_size >= MIN_CHUNKS,
        "the limit on file sizes is too low for its shared memory; raise `ulimit -f` to {} KiB or more",
        Shared::size_with(MIN_CHUNKS) / 1024
    );
    Ok((limit(Resource::As) / 32 / CHUNK_SIZE).clamp(MIN_CHUNKS, MAX_CHUNKS).min(by_file_size))
}

fn sealable_file(name: &str) -> io::Result<File> {
    Ok(memfd_create(name, MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?.into())
}

fn path_of(file: &File) -> String {
    format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd())
}

/// Makes the word a robust futex of this thread, which the kernel changes however the injector ends.
fn announce_death_in(word: &'static AtomicU32) -> io::Result<()> {
    word.store(std::process::id(), Relaxed);
    // The head (next, distance from an entry to its futex, pending), then the only entry. They lie in
    // private memory, where the program cannot damage them.
    let list = Box::leak(Box::new([0usize; 4]));
    let (head, entry) = (list.as_ptr() as usize, &raw const list[3] as usize);
    *list = [entry, (word.as_ptr() as usize).wrapping_sub(entry), 0, head];
    // SAFETY: the list is never freed. It replaces libc's, which only robust mutexes use.
    match unsafe { libc::syscall(libc::SYS_set_robust_list, list.as_ptr(), 3 * size_of::<usize>()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Sleeps while the shared word holds `value`.
pub fn wait(word: &AtomicU32, value: u32, timeout: Duration) {
    let _ = futex::wait(word, futex::Flags::empty(), value, timeout.try_into().ok().as_ref());
}

pub fn wake(word: &AtomicU32) {
    let _ = futex::wake(word, futex::Flags::empty(), i32::MAX as u32);
}
