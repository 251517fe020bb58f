//! Starts the program with the payload preloaded, and with everything else as the injector found it.

use std::ffi::{CString, OsString, c_char, c_int};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::sync::OnceLock;

use rustix::process::{Resource, Rlimit, WaitOptions, getrlimit, setrlimit, waitpid};

use super::process::Pid;
use super::program::Traceable;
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

/// Must be called while the injector has only one thread.
pub fn spawn(
    path: &Path,
    command: &[OsString],
    program: &Traceable,
    payload: &str,
    supervisor: &Supervisor,
) -> io::Result<Pid> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let arguments =
        command.iter().map(|word| CString::new(word.as_bytes())).collect::<Result<Vec<_>, _>>()?;
    let arguments = pointers(arguments.iter().map(|word| word.as_ptr()));
    let preload = preload_variable(program, payload)?;
    // SAFETY: the environment is a list that ends in null, and no other thread can change it.
    let own = (0..)
        .map(|index| unsafe { *libc::environ.add(index) }.cast_const())
        .take_while(|entry| !entry.is_null());
    // The payload removes the first and the last entry again.
    let environment = pointers([preload.as_ptr()].into_iter().chain(own).chain([preload.as_ptr()]));

    let (mut failure, report) = io::pipe()?;
    // SAFETY: there is no other thread, and the child only makes system calls.
    let pid = unsafe {
        let pid = libc::fork();
        if pid == 0 {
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
    drop(report);
    let mut error = [0; size_of::<c_int>()];
    if failure.read(&mut error)? != 0 {
        waitpid(pid.raw(), WaitOptions::empty())?;
        return Err(io::Error::from_raw_os_error(c_int::from_ne_bytes(error)));
    }
    // Each live child takes a descriptor to watch.
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    Ok(pid)
}

fn pointers(strings: impl Iterator<Item = *const c_char>) -> Vec<*const c_char> {
    strings.chain([std::ptr::null()]).collect()
}

fn preload_variable(program: &Traceable, payload: &str) -> io::Result<CString> {
    let users = std::env::var_os("LD_PRELOAD").unwrap_or_default().into_vec();
    let mut libraries =
        vec![&users[..], program.preload_first.as_deref().unwrap_or_default().as_bytes(), payload.as_bytes()];
    libraries.retain(|library| !library.is_empty());
    Ok(CString::new([b"LD_PRELOAD=".to_vec(), libraries.join(&b':')].concat())?)
}
