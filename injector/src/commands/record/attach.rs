//! Records a running process for a while, and leaves it as it was.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;

use super::{OWN_FAILURE, Preparation};
use crate::commands::load_rules;
use crate::linux::debugger;
use crate::linux::identity::Identities;
use crate::linux::maps::Maps;
use crate::linux::process::{Pid, Watch};
use crate::linux::session::Session;
use crate::linux::supervise::{block_signals, is_interrupted_within};
use crate::server::Server;
use crate::{cli, console};

const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// How long a child that is about to load the payload is waited for, since it needs the injector's files.
const EXEC_PATIENCE: Duration = Duration::from_secs(1);

pub fn run(options: &cli::Record, pid: Pid) -> anyhow::Result<ExitCode> {
    let cannot_attach = || format!("cannot attach to process {}", pid.0);
    debugger::check(pid).with_context(cannot_attach)?;
    let (program, watch) = (pid.live_thread().proc_path("exe"), Watch::new(pid));
    let name = pid.program_name();
    let (mut preparation, installer) = Preparation::new(
        options,
        load_rules(&options.rules, &name, options.sample.is_some())?,
        &name,
        &program,
    )?;
    installer.rehearse(&Maps::read(pid).with_context(cannot_attach)?);
    installer.catalog.take_mistakes()?;

    // Ctrl-Z too, since the process would soon be waiting for a stopped injector.
    block_signals();
    let identities = Identities::of(pid.live_thread());
    let begin = |memory| {
        let session = Session::new(memory, identities, preparation.clock, !options.no_children)?;
        let server = Server::start(Arc::new(session), installer, preparation.spaces());
        server.expect(pid, name.as_ref());
        Ok(server)
    };
    let server = debugger::attach(pid, begin, |server| &server.session).with_context(cannot_attach)?;
    preparation.watch(&server, pid);
    let started = Instant::now();
    let recording = preparation.record(&server, pid.command_line()).map(|recording| {
        if !options.quiet {
            console::say(format_args!("attached to {name} (pid {}); Ctrl-C detaches", pid.0));
        }
        let left = || options.duration.unwrap_or(Duration::MAX).saturating_sub(started.elapsed());
        while !watch.has_ended() && !left().is_zero() && !is_interrupted_within(left().min(POLL_INTERVAL)) {}
        server.stop_following();
        let ending = Instant::now();
        while server.is_expecting() && ending.elapsed() < EXEC_PATIENCE {
            std::thread::sleep(Duration::from_millis(1));
        }
        server.finish();
        recording.stop()
    });

    server.session.close();
    for (pid, error) in debugger::detach_all(&server.session, pid) {
        console::warn(format_args!("process {} keeps its hooks, which now do nothing: {error}", pid.0));
    }
    let sound = preparation.conclude(&server, recording?)?;
    Ok(if sound { ExitCode::SUCCESS } else { ExitCode::from(OWN_FAILURE) })
}
