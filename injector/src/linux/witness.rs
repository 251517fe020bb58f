//! A helper process that shares the injector's process group.
//!
//! A signal does not say whether it was sent to one process or to its group. If the witness has it too, it
//! went to the group, so the program has it already and must not be sent another.

use std::ffi::c_int;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::process::{WaitOptions, waitpid};

use super::process::Pid;
use super::supervise::{signal_set, take_signal};

/// In place of a signal's number: wake the injector when the process that follows is no longer stopped.
const WATCH: c_int = -1;

pub struct Witness {
    pid: Pid,
    socket: UnixStream,
}

impl Witness {
    /// Must be called while the injector has only one thread, with the signals blocked.
    pub fn start() -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        // SAFETY: there is no other thread, so the child may do anything. It keeps no descriptor but its
        // own, lest it hold a pipe open, and never returns to code that uses one.
        let pid = unsafe {
            let pid = libc::fork();
            if pid == 0 {
                libc::prctl(libc::PR_SET_NAME, c"signal-witness".as_ptr());
                let own = theirs.as_raw_fd();
                (0..own).for_each(|descriptor| _ = libc::close(descriptor));
                libc::syscall(libc::SYS_close_range, own + 1, c_int::MAX, 0);
                let _ = serve(&theirs);
                libc::_exit(0);
            }
            pid
        };
        Ok(Self { pid: Pid(pid.try_into().map_err(|_| io::Error::last_os_error())?), socket })
    }

    pub fn pid(&self) -> c_int {
        self.pid.0 as c_int
    }

    /// Whether the witness has been sent this signal since it was last asked.
    pub fn also_received(&self, signal: c_int) -> bool {
        send(&self.socket, signal).and_then(|()| receive(&self.socket)).is_ok_and(|answer| answer != 0)
    }

    /// Lasts until the next question.
    pub fn continue_injector_with(&self, program: Pid) {
        let _ = send(&self.socket, WATCH).and_then(|()| send(&self.socket, program.0 as c_int));
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        // SAFETY: it is our child and has not been reaped, so the pid is still its.
        unsafe { libc::kill(self.pid(), libc::SIGKILL) };
        let _ = waitpid(self.pid.raw(), WaitOptions::empty());
    }
}

fn send(mut socket: &UnixStream, number: c_int) -> io::Result<()> {
    socket.write_all(&number.to_ne_bytes())
}

fn receive(mut socket: &UnixStream) -> io::Result<c_int> {
    let mut bytes = [0; size_of::<c_int>()];
    socket.read_exact(&mut bytes).map(|()| c_int::from_ne_bytes(bytes))
}

fn serve(socket: &UnixStream) -> io::Result<()> {
    let mut watched: Option<Pid> = None;
    loop {
        socket.set_read_timeout(watched.map(|_| Duration::from_millis(20)))?;
        match receive(socket) {
            Ok(WATCH) => watched = Some(Pid(receive(socket)? as u32)),
            Ok(signal) => {
                watched = None;
                send(socket, take_signal(&signal_set([signal]), Some(Duration::ZERO)).is_some().into())?;
            }
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
            Err(_) if watched.is_some_and(|pid| pid.status().is_stopped()) => {}
            // SAFETY: the socket is still open, so the parent is the injector.
            Err(_) => _ = unsafe { libc::kill(libc::getppid(), libc::SIGCONT) },
        }
    }
}
