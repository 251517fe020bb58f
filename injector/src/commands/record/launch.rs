//! Launches a program and records it.

use std::io;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;

use super::{OWN_FAILURE, Preparation};
use crate::commands::load_rules;
use crate::linux::identity::Identities;
use crate::linux::session::{MEMORY_NAME, Session, memory_file};
use crate::linux::supervise::{Supervisor, exit_like, is_interrupted_within};
use crate::linux::{debugger, launch, libraries, program};
use crate::server::Server;
use crate::{cli, console};

const NOT_EXECUTABLE: u8 = 126;
const NOT_FOUND: u8 = 127;
/// Children often end just after their parent, which is not worth a message.
const QUIET_WAIT: Duration = Duration::from_millis(200);

#[derive(Debug, thiserror::Error)]
#[error("cannot run {program}: {cause}")]
pub struct CannotRun {
    program: String,
    cause: io::Error,
}

impl CannotRun {
    pub fn new(program: &Path, cause: io::Error) -> Self {
        Self { program: program.display().to_string(), cause }
    }

    pub fn status(&self) -> u8 {
        if self.cause.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { NOT_EXECUTABLE }
    }
}

pub fn run(options: &cli::Record) -> anyhow::Result<ExitCode> {
    let written = Path::new(&options.program[0]);
    let name = written.file_name().unwrap_or_default().to_string_lossy();
    let cannot_run = |cause| CannotRun::new(written, cause);
    let cannot_trace = || format!("cannot trace {}", written.display());
    let rules = load_rules(&options.rules, &name, options.sample.is_some())?;
    let path = program::find(written.as_os_str()).map_err(cannot_run)?;
    let way_in = program::inspect(&path, Path::to_owned).with_context(cannot_trace)?;
    let (mut preparation, installer) = Preparation::new(options, rules, &name, &path)?;

    // What the program cannot even be read for, running it will show.
    if installer.needs_types()
        && let Ok(modules) = libraries::modules_of(&path)
    {
        installer.bind_all(&modules)?;
    }

    let supervisor = Supervisor::new()?;
    let session = Session::new(
        memory_file(MEMORY_NAME)?,
        Identities::default(),
        preparation.clock,
        !options.no_children,
    );
    let session = session.context("cannot prepare the recording")?;
    let preloads = session.preloads(&way_in)?;
    let mut child =
        launch::spawn(&path, &options.program, preloads.as_deref(), &supervisor).map_err(cannot_run)?;
    let server = Server::start(Arc::new(session), installer, preparation.spaces());
    server.expect(child.pid, &path);
    preparation.watch(&server, child.pid);
    if preloads.is_none()
        && let Err(error) =
            debugger::follow_exec(&server.session, child.pid, child.pid, || drop(child.gate.take()))
    {
        child.kill();
        return Err(error)
            .with_context(|| format!("{}, which is static and so must be debugged", cannot_trace()));
    }
    let pid = child.start().map_err(cannot_run)?;

    let command = options.program.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let recording = preparation.record(&server, command)?;
    let _ = launch::release_inherited_descriptors();
    let deadline = options.duration.and_then(|duration| Instant::now().checked_add(duration));
    let ended = supervisor.wait(pid, deadline)?;
    if ended.is_some() && !options.no_children {
        wait_for_children(&server, deadline);
    }
    server.finish();
    let recording = recording.stop();
    server.session.close();
    let sound = preparation.conclude(&server, recording)?;
    let status =
        ended.map_or_else(|| supervisor.wait(pid, None), |status| Ok(Some(status)))?.unwrap_or_default();
    drop(supervisor);
    if status.success() && !sound { Ok(ExitCode::from(OWN_FAILURE)) } else { exit_like(status) }
}

fn wait_for_children(server: &Server, deadline: Option<Instant>) {
    let mut announce_at = Some(Instant::now() + QUIET_WAIT);
    while !server.is_done() && deadline.is_none_or(|deadline| Instant::now() < deadline) {
        if is_interrupted_within(Duration::from_millis(if announce_at.is_some() { 1 } else { 10 })) {
            return;
        }
        if announce_at.take_if(|time| Instant::now() >= *time).is_some() {
            console::say(
                "the program has ended; waiting for the processes that it left running (Ctrl-C finishes the trace)",
            );
        }
    }
}
