//! Launches a program and records it.

use std::io;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use itt_analysis::Summary;
use itt_rules::RuleSet;
use itt_trace::{Gap, RulesSource, RunInfo, Sink, Writer};

use crate::hooks::{Catalog, Installer};
use crate::linux::session::Session;
use crate::linux::supervise::{Supervisor, exit_like};
use crate::linux::{self, launch, program};
use crate::output::Output;
use crate::record::{Outcome, Recording};
use crate::server::Server;
use crate::{cli, console};

/// The statuses that `env` uses.
pub const OWN_FAILURE: u8 = 125;
const NOT_EXECUTABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

/// Children often end just after their parent, which is not worth a message.
const QUIET_WAIT: Duration = Duration::from_millis(200);
/// Of each kind.
const MAX_WARNINGS: usize = 20;

#[derive(Debug, thiserror::Error)]
#[error("cannot run {program}: {cause}")]
pub struct CannotRun {
    program: String,
    cause: io::Error,
}

impl CannotRun {
    pub fn status(&self) -> u8 {
        if self.cause.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { NOT_EXECUTABLE }
    }
}

pub fn run(options: &cli::Record) -> anyhow::Result<ExitCode> {
    let written = Path::new(&options.program[0]);
    let name = written.file_name().unwrap_or_default().to_string_lossy();
    let cannot_run = |cause| CannotRun { program: written.display().to_string(), cause };
    let rules = Arc::new(super::load_rules(&options.rules, &name)?);
    let path = program::find(written.as_os_str()).map_err(cannot_run)?;
    let traceable = program::inspect(&path, Path::to_owned)
        .with_context(|| format!("cannot trace {}", written.display()))?;
    let mut output = match &options.output {
        Some(output) => {
            let sources = rules.sources.iter().map(|source| Path::new(&source.name));
            Output::at(output, &sources.chain([path.as_path()]).collect::<Vec<_>>())?
        }
        None => Output::named_after(&name)?,
    };

    let supervisor = Supervisor::new()?;
    let session = Arc::new(Session::create(!options.no_children).context("cannot prepare the recording")?);
    let start = session.clock.read();
    let pid = launch::spawn(&path, &options.program, &traceable, &session.payload_path(), &supervisor)
        .map_err(cannot_run)?;

    let (notices, noticed) = crossbeam_channel::unbounded();
    let server =
        Server::start(session.clone(), Installer::new(rules.clone(), Catalog::new(notices)), pid, &path);
    let writer = Writer::new(output.claim()?, output.format()).with_workers(linux::lower_thread_priority);
    let mut sink = (writer, Summary::default());
    sink.begin(&run_info(options, &rules));
    let recording = Recording::start(session, start, rules, noticed, sink, output.folder());

    let status = supervisor.wait(pid)?;
    if !options.no_children {
        wait_for_children(&server, &supervisor);
    }
    server.finish();
    let outcome =
        recording.finish().map_err(|_| anyhow!("the recording failed, and the trace is cut short"))?;
    drop(supervisor);
    let sound = conclude(options, &server.installer, outcome, &output.path);
    if status.success() && !sound { Ok(ExitCode::from(OWN_FAILURE)) } else { exit_like(status) }
}

fn run_info(options: &cli::Record, rules: &RuleSet) -> RunInfo {
    let files = rules
        .sources
        .iter()
        .map(|source| RulesSource { name: source.name.clone(), text: source.text.clone() });
    let flags = [("--task", &options.rules.task), ("--frame", &options.rules.frame)].into_iter();
    let flags = flags.flat_map(|(flag, values)| {
        values.iter().map(move |text| RulesSource { name: flag.into(), text: text.clone() })
    });
    RunInfo {
        tool_version: env!("CARGO_PKG_VERSION").into(),
        command: options.program.iter().map(|word| word.to_string_lossy().into_owned()).collect(),
        rules: files.chain(flags).collect(),
    }
}

fn wait_for_children(server: &Server, supervisor: &Supervisor) {
    let mut announce_at = Some(Instant::now() + QUIET_WAIT);
    while !server.is_done()
        && !supervisor.is_interrupted_within(Duration::from_millis(if announce_at.is_some() {
            1
        } else {
            10
        }))
    {
        if announce_at.take_if(|time| Instant::now() >= *time).is_some() {
            console::say(
                "the program has ended; waiting for the processes that it left running (Ctrl-C finishes the trace)",
            );
        }
    }
}

/// Completes the trace and tells the user about it. Returns false if `--strict` has cause to fail.
fn conclude(options: &cli::Record, installer: &Installer, outcome: Outcome, path: &Path) -> bool {
    let written = outcome.writer.finish();
    let coverage = installer.coverage(&outcome.called);
    let (mut refused, mut missing) = (Vec::new(), Vec::new());
    for gap in outcome.gaps {
        match gap {
            Gap::Refused { function, module, reason } => {
                refused.push(format!("refused to hook `{function}` in {module}: {reason}"))
            }
            Gap::Untraced { pid, program, reason } => {
                missing.push(format!("{program} (pid {pid}) was not traced: {reason}"))
            }
            Gap::Lost { events, reason } => {
                missing.push(format!("{events} or more events were lost: {reason}"))
            }
        }
    }
    if !options.quiet {
        console::block(outcome.summary);
    }
    for warnings in [&coverage.unmatched, &coverage.uncalled] {
        warnings.iter().for_each(console::warn);
    }
    for warnings in [&refused, &missing] {
        warnings.iter().take(MAX_WARNINGS).for_each(console::warn);
        if warnings.len() > MAX_WARNINGS {
            console::warn(format_args!(
                "and {} more like these; `itt-inject report --json` lists them",
                warnings.len() - MAX_WARNINGS
            ));
        }
    }
    match &written {
        Ok(_) if options.quiet => {}
        Ok(_) => console::say(format_args!("wrote {}; open it at https://ui.perfetto.dev", path.display())),
        Err(error) => console::warn(format_args!("the trace {} is cut short: {error}", path.display())),
    }
    !options.strict || coverage.unmatched.is_empty() && refused.is_empty() && written.is_ok()
}
