//! The two files that a traced process opens: the payload and the shared memory.
//!
//! Neither has a name in any file system, so nothing can be left behind. A process reaches them through the
//! injector's entry in /proc, which only its own user can open.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, ensure};
use itt_abi::Shared;
use itt_abi::events::{CHUNK_SIZE, Chunk, MAX_CHUNKS};
use itt_abi::resident::Config;
use rustix::fs::{FlockOperation, MemfdFlags, SealFlags, fcntl_add_seals, flock, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap};
use rustix::process::{Resource, getrlimit};
use rustix::thread::futex;

use super::clock::Clock;
use super::identity::Identities;
use super::payload::{Libc, Payload};
use super::program::WayIn;
use crate::sync::lock;

pub const MEMORY_NAME: &str = "itt-inject-events";
const MIN_CHUNKS: usize = 64;

pub struct Session {
    pub shared: &'static Shared,
    pub chunks: &'static [Chunk],
    pub clock: Clock,
    pub identities: Identities,
    follow_children: bool,
    memory: File,
    /// One for each [`Libc`], with whether it has been written.
    payloads: [(File, Mutex<bool>); 2],
}

impl Session {
    /// `memory` is an empty memory file. Must be called on the main thread, whose end the payloads take
    /// for the injector's.
    pub fn new(
        memory: File,
        identities: Identities,
        clock: Clock,
        follow_children: bool,
    ) -> anyhow::Result<Self> {
        let count = chunk_count()?;
        let size = Shared::size_with(count);
        memory.set_len(size as u64)?;
        fcntl_add_seals(&memory, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
        ensure!(memory.metadata()?.len() == size as u64, "another process has changed the shared memory");
        // SAFETY: the mapping is new and never removed, the file cannot shrink, and every field is an
        // atomic integer, so whatever other processes write is valid.
        let (shared, chunks) = unsafe {
            let access = ProtFlags::READ | ProtFlags::WRITE;
            let start =
                mmap(std::ptr::null_mut(), size, access, MapFlags::SHARED, &memory, 0)?.cast::<Shared>();
            (&*start, std::slice::from_raw_parts(start.add(1).cast(), count))
        };
        announce_death_in(&shared.injector)?;
        File::open(path_of(&memory)).context("cannot reach its own files through /proc; mount it")?;
        let payload = || io::Result::Ok((memory_file(&Payload::get()?.name())?, Mutex::new(false)));
        let payloads = [payload()?, payload()?];
        Ok(Self { shared, chunks, clock, identities, follow_children, memory, payloads })
    }

    pub fn config(&self, libc: Libc) -> Config {
        let field = |path: String| std::array::from_fn(|index| *path.as_bytes().get(index).unwrap_or(&0));
        Config {
            marker: Config::MARKER,
            payload_path: field(path_of(&self.payloads[libc as usize].0)),
            shared_path: field(path_of(&self.memory)),
            chunks: self.chunks.len() as u32,
            injector_tid: std::process::id(),
            follow_children: self.follow_children.into(),
            system_clock: (self.clock == Clock::System).into(),
        }
    }

    /// What to add to `LD_PRELOAD`, if that is the way in.
    pub fn preloads(&self, way_in: &WayIn) -> io::Result<Option<String>> {
        let WayIn::Preload { libc, first } = way_in else { return Ok(None) };
        let libraries: Vec<_> = first.iter().cloned().chain([self.payload_path(*libc)?]).collect();
        Ok(Some(libraries.join(":")))
    }

    fn payload_path(&self, libc: Libc) -> io::Result<String> {
        let (file, written) = &self.payloads[libc as usize];
        let mut written = lock(written);
        if !*written {
            Payload::get()?.write_file(file, self.config(libc), libc)?;
            fcntl_add_seals(file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::WRITE | SealFlags::SEAL)?;
            *written = true;
        }
        Ok(path_of(file))
    }

    pub fn memory(&self) -> &File {
        &self.memory
    }

    /// Tells the payloads that nobody is listening any more.
    pub fn close(&self) {
        self.shared.injector.store(0, Relaxed);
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

pub fn memory_file(name: &str) -> io::Result<File> {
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
