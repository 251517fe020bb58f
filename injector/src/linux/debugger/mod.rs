//! Works on a process from outside, by the right to debug it: to attach and detach, and to bring the
//! payload into a program that has no loader.
//!
//! The injector may be killed at any moment, so each step leaves a process that can run on by itself.

mod anchors;
mod code;
mod contexts;
mod detach;
mod divert;
mod memory;
mod permission;
mod resident;
mod seccomp;
mod stopped;

use std::fs::File;
use std::io;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use itt_abi::resident::command::{NONE, START};

pub use detach::detach_all;
pub(super) use memory::Memory;
pub use permission::check;
pub(super) use resident::Resident;
pub(super) use stopped::{RESTARTS, Thread, plain, request};

use super::maps::{Address, Maps};
use super::payload::Libc;
use super::process::Pid;
use super::program::{self, Untraceable, WayIn};
use super::session::{MEMORY_NAME, Session};
use crate::sync::lock;
use divert::Diverted;
use stopped::Stopped;

/// Held while the program may be stopped for a thread of the injector other than its parent, which would
/// be told of those stops too.
pub static FOLLOWING_EXEC: Mutex<()> = Mutex::new(());

/// How long threads are given to leave the probes.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no such process; look up its id with `pgrep NAME`")]
    NoProcess,
    #[error("it is a thread of process {0}; attach to that")]
    Thread(u32),
    #[error("it is a zombie: it has ended, and only waits for its parent; look for a running process")]
    Zombie,
    #[error("it has ended")]
    Ended,
    #[error("it belongs to another user; run itt-inject as that user, or as root")]
    OtherUser,
    #[error(
        "Yama's kernel.yama.ptrace_scope is {0}, which forbids it; {1}, or launch the program with itt-inject"
    )]
    Yama(u32, &'static str),
    #[error(
        "it has made itself non-dumpable, or the system forbids debugging it ({0}); run itt-inject as root"
    )]
    Forbidden(io::Error),
    #[error("a debugger or tracer is attached to it already ({0}); detach that first")]
    Debugged(String),
    #[error("another itt-inject (pid {0}) is recording it already; stop that first")]
    Recorded(u32),
    #[error(
        "its seccomp filter could kill it for the system calls that attaching makes; start it without that filter"
    )]
    Seccomp,
    #[error("its thread {0} does not stop, being in an uninterruptible system call; try again later")]
    Unstoppable(u32),
    #[error("it is still inside the probes of an earlier itt-inject; let it run, then try again")]
    InProbes,
    #[error("its loader has not finished starting it; let it run, then try again")]
    Starting,
    #[error("a seccomp filter or a security module refuses it a system call ({0}); start it without that")]
    CallRefused(io::Error),
    #[error("it was started by running its loader, which hides its libraries; run the program itself")]
    RunByLoader,
    #[error("it is a kernel thread; only programs can be traced")]
    KernelThread,
    #[error("its threads were not made by a C library, so they cannot be told apart")]
    BareThreads,
    #[error("it could not take in the payload; it may be short of memory or of descriptors")]
    NotStarted,
    #[error(transparent)]
    Untraceable(#[from] Untraceable),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Hooks a running process. `begin` is given the shared memory, and must start serving the session.
pub fn attach<T>(
    pid: Pid,
    begin: impl FnOnce(File) -> anyhow::Result<T>,
    session_of: impl Fn(&T) -> &Session,
) -> anyhow::Result<T> {
    let leftovers = resident::leftover_descriptors(pid);
    let (mut process, maps) = stop_when_ready(pid)?;
    let mut thread = Diverted::new(&mut process, &maps)?;
    resident::close_leftovers(&mut thread, &leftovers)?;
    let (descriptor, memory) = thread.create_memory_file(MEMORY_NAME)?;
    let prepare = || {
        let resident = Resident::find(&maps)?.map_or_else(|| Resident::map(&mut thread), Ok)?;
        anyhow::Ok((resident, begin(memory)?))
    };
    let (resident, begun) = prepare().inspect_err(|_| drop(thread.close(descriptor)))?;
    let started = start(&mut thread, &resident, session_of(&begun), descriptor);
    drop(thread);
    if let Err(error) = started.and_then(|()| code::patch(&mut process, &maps, &resident)) {
        drop(process);
        session_of(&begun).close();
        let _ = detach::detach(pid);
        return Err(error.into());
    }
    Ok(begun)
}

/// Clears away what a killed injector left, and waits for a process that is only just starting.
fn stop_when_ready(pid: Pid) -> Result<(Stopped, Maps), Error> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        detach::detach(pid)?;
        let process = Stopped::stop(pid)?;
        seccomp::check(&process)?;
        let maps = Maps::read(pid)?;
        let Some(obstacle) = passing_obstacle(&process, &maps)? else { return Ok((process, maps)) };
        if process.by_signal || Instant::now() > deadline {
            return Err(obstacle);
        }
        drop(process);
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn passing_obstacle(process: &Stopped, maps: &Maps) -> io::Result<Option<Error>> {
    let first = &process.threads[0];
    if first.registers.fs_base == 0 && auxiliary_vector(first.tid)?(libc::AT_BASE) != 0 {
        return Ok(Some(Error::Starting));
    }
    let mut is_occupied = divert::is_under_way(process, maps);
    if let Some(resident) = Resident::find(maps)? {
        is_occupied |= resident.shared(&process.memory)?.is_some()
            || process.threads.iter().any(|thread| resident.code().contains(&Address(thread.registers.rip)));
    }
    Ok(is_occupied.then_some(Error::InProbes))
}

/// Follows a thread through its `exec` of a static program, and brings the payload in before that
/// program's first instruction. `release` lets the thread go on to the `exec`, which may fail.
pub fn follow_exec(
    session: &Session,
    pid: Pid,
    thread: Pid,
    release: impl FnOnce() + Send,
) -> Result<(), Error> {
    let _following = lock(&FOLLOWING_EXEC);
    let follow = || {
        let Some(mut process) = Stopped::through_exec(pid, thread, release)? else { return Ok(()) };
        seccomp::check(&process)?;
        let maps = Maps::read(pid)?;
        let resident = {
            let mut thread = Diverted::new(&mut process, &maps)?;
            let resident = Resident::map(&mut thread)?;
            start(&mut thread, &resident, session, NONE)?;
            resident
        };
        code::patch(&mut process, &maps, &resident)
    };
    // On a thread of its own, which has no children to confuse with the one that it follows.
    std::thread::scope(|scope| scope.spawn(follow).join()).unwrap_or(Err(Error::NotStarted))
}

fn start(
    thread: &mut Diverted,
    resident: &Resident,
    session: &Session,
    descriptor: u64,
) -> Result<(), Error> {
    let live = thread.tid();
    let value = auxiliary_vector(live)?;
    let (libc, static_bias) = match program::inspect_file(&File::open(live.proc_path("exe"))?)? {
        (WayIn::Static, program) => {
            (Libc::Glibc, value(libc::AT_ENTRY).wrapping_sub(program.entry_point().0))
        }
        (WayIn::Preload { libc, .. }, _) => (libc, NONE),
    };
    resident.configure(thread.memory(), session.config(libc))?;
    thread.lend_control_block(resident.address())?;
    let arguments =
        [START, value(libc::AT_PHDR), value(libc::AT_PHNUM), descriptor, static_bias, handled_signals(live)];
    if thread.call(resident.entry(), arguments)? == 1 { Ok(()) } else { Err(Error::NotStarted) }
}

/// A function that looks up a value, and gives 0 for one that is missing.
fn auxiliary_vector(thread: Pid) -> io::Result<impl Fn(u64) -> u64> {
    let entries: Vec<[u64; 2]> = bytemuck::pod_collect_to_vec(&std::fs::read(thread.proc_path("auxv"))?);
    Ok(move |wanted| entries.iter().find(|[key, _]| *key == wanted).map_or(0, |&[_, value]| value))
}

fn handled_signals(thread: Pid) -> u64 {
    thread.status().signals("SigCgt")
}
