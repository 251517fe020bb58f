//! Starts the program with everything but its preloads as the injector found it.

use std::ffi::{CString, OsString, c_char, c_int};
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::sync::OnceLock;

use rustix::process::{Signal, WaitOptions, kill_process, waitpid};

use super::process::Pid;
use super::supervise::Supervisor;

/// What Rust's runtime changes before `main`.
struct Inherited {
    ignores_broken_pipes: bool,
    closed_streams: Vec<c_int>,
}

static INHERITED: OnceLock<Inherited> = OnceLock::new();

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn remember() {
        // SAFETY: both calls only ask, and all zeroes is a valid action.
        INHERITED.get_or_init(|| unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(libc::SIGPIPE, std::ptr::null(), &mut action);
            let closed_streams = (0..3).filter(|&stream| libc::fcntl(stream, libc::F_GETFD) < 0).collect();
            Inherited { ignores_broken_pipes: action.sa_sigaction == libc::SIG_IGN, closed_streams }
        });
    }
    remember
};

/// A child that has yet to become the program.
pub struct Child {
    pub pid: Pid,
    /// The child waits until this is closed.
    pub gate: Option<PipeWriter>,
    failure: PipeReader,
}

/// `libraries` are preloaded after the user's own; without any, the environment is left alone. Must be
/// called while the injector has only one thread.
pub fn spawn(
    path: &Path,
    command: &[OsString],
    libraries: Option<&str>,
    supervisor: &Supervisor,
) -> io::Result<Child> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let arguments =
        command.iter().map(|word| CString::new(word.as_bytes())).collect::<Result<Vec<_>, _>>()?;
    let arguments = pointers(arguments.iter().map(|word| word.as_ptr()));
    let preload = libraries.map(preload_variable).transpose()?;
    let preload = preload.as_ref().map(|variable| variable.as_ptr());
    // SAFETY: the environment is a list that ends in null, and no other thread can change it.
    let mut own: Vec<_> = (0..)
        .map(|index| unsafe { *libc::environ.add(index) }.cast_const())
        .take_while(|entry| !entry.is_null())
        .collect();
    // The payload takes both entries out again, and says why they stand where they do.
    let first = std::env::vars_os().position(|(name, _)| name == "LD_PRELOAD").unwrap_or(own.len());
    own.splice(first..first, preload);
    let environment = pointers(own.into_iter().chain(preload));

    let ((failure, report), (mut waiting, gate)) = (io::pipe()?, io::pipe()?);
    // SAFETY: there is no other thread, and the child only makes system calls.
    let pid = unsafe {
        let pid = libc::fork();
        if pid == 0 {
            drop(gate);
            let _ = waiting.read(&mut [0]);
            supervisor.restore_signals();
            if let Some(inherited) = INHERITED.get() {
                libc::signal(
                    libc::SIGPIPE,
                    if inherited.ignores_broken_pipes { libc::SIG_IGN } else { libc::SIG_DFL },
                );
                inherited.closed_streams.iter().for_each(|&stream| _ = libc::close(stream));
            }
            // Unlike `execve`, this hands a script without `#!` to the shell.
            libc::execvpe(path.as_ptr(), arguments.as_ptr(), environment.as_ptr());
            libc::write(report.as_raw_fd(), libc::__errno_location().cast(), size_of::<c_int>());
            libc::_exit(127);
        }
        Pid(pid.try_into().map_err(|_| io::Error::last_os_error())?)
    };
    Ok(Child { pid, gate: Some(gate), failure })
}

impl Child {
    /// Lets it go on, and waits for the outcome of its `exec`.
    pub fn start(mut self) -> io::Result<Pid> {
        drop(self.gate);
        let mut error = [0; size_of::<c_int>()];
        if self.failure.read(&mut error)? == 0 {
            return Ok(self.pid);
        }
        waitpid(self.pid.raw(), WaitOptions::empty())?;
        Err(io::Error::from_raw_os_error(c_int::from_ne_bytes(error)))
    }

    /// Ends it before any of the program has run.
    pub fn kill(self) {
        if let Some(pid) = self.pid.raw() {
            let _ = kill_process(pid, Signal::KILL).and_then(|()| waitpid(Some(pid), WaitOptions::empty()));
        }
    }
}

fn pointers(strings: impl Iterator<Item = *const c_char>) -> Vec<*const c_char> {
    strings.chain([std::ptr::null()]).collect()
}

/// Lets go of what the program has inherited, but for stderr, so that a pipe ends when the program closes it.
pub fn release_inherited_descriptors() -> io::Result<()> {
    let null = std::fs::File::options().read(true).write(true).open("/dev/null")?;
    let open = std::fs::read_dir("/proc/self/fd")?
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    for descriptor in open.filter(|&descriptor| descriptor != libc::STDERR_FILENO) {
        // SAFETY: the injector's own descriptors all close on `exec`, and the others stay valid.
        unsafe {
            if libc::fcntl(descriptor, libc::F_GETFD) == 0 {
                libc::dup2(null.as_raw_fd(), descriptor);
            }
        }
    }
    Ok(())
}

fn preload_variable(libraries: &str) -> io::Result<CString> {
    let mut users = std::env::var_os("LD_PRELOAD").unwrap_or_default().into_vec();
    users.extend((!users.is_empty()).then_some(b':'));
    Ok(CString::new([b"LD_PRELOAD=", &users[..], libraries.as_bytes()].concat())?)
}
