//! Samples one run of a program, and drafts a rules file for it.

mod choice;
mod draft;
mod profile;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};
use std::sync::Arc;

use anyhow::{Context, ensure};

use super::record::CannotRun;
use crate::console;
use crate::linux::sampling::{self, Subject};
use crate::linux::supervise::Supervisor;
use crate::linux::{launch, program};
use crate::output::is_same_file;
use crate::sampling::Sampler;
use profile::Profile;

/// Calls are told apart by consecutive samples, so the rate bounds how short a measurable call can be.
const HERTZ: u32 = 5000;

#[derive(clap::Args)]
pub struct Options {
    /// The rules file to write [default: PROGRAM.toml, or PROGRAM-2.toml and so on if that exists]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The program to run, and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    program: Vec<OsString>,
}

pub fn run(options: &Options) -> anyhow::Result<ExitCode> {
    let written = Path::new(&options.program[0]);
    let name = written.file_name().unwrap_or_default().to_string_lossy();
    let path = program::find(written.as_os_str()).map_err(|cause| CannotRun::new(written, cause))?;
    check_destination(options.output.as_deref(), &path)?;

    let (profile, status) = sample(&path, &options.program)?;
    if !status.success() {
        console::warn(format_args!("{name} failed ({status}), so this run may not be typical"));
    }
    let choice = choice::choose(&profile);
    if choice.frames.is_none() && choice.tasks.is_empty() {
        let reason = choice.refused.first().map_or_else(
            || {
                format!(
                    "{} samples show no function that is worth a hook; give it more work",
                    profile.samples
                )
            },
            |(_, reason)| format!("its hottest function cannot be hooked, as {reason}"),
        );
        console::say(format_args!("no rules were written for {name}: {reason}"));
        return Ok(ExitCode::FAILURE);
    }
    let command: Vec<_> = options.program.iter().map(|word| word.to_string_lossy()).collect();
    let text = draft::write(&name, &command.join(" "), &profile, &choice);
    let file = save(options.output.as_deref(), &name, &text).context("cannot write the rules")?;
    console::say(format_args!(
        "wrote {0}; record with `itt-inject --rules {0} {1}`",
        file.display(),
        command.join(" ")
    ));
    Ok(ExitCode::SUCCESS)
}

/// The program runs without the payload, so nothing but the sampling sets this run apart.
fn sample(path: &Path, command: &[OsString]) -> anyhow::Result<(Profile, ExitStatus)> {
    let cannot_run = |cause| CannotRun::new(command[0].as_ref(), cause);
    let supervisor = Supervisor::new()?;
    let child = launch::spawn(path, command, None, &supervisor).map_err(cannot_run)?;
    let subject = Subject {
        pid: child.pid,
        before_exec: true,
        follow_children: true,
        is_starting: Box::new(|_| false),
    };
    let source = sampling::open(subject, Some(HERTZ));
    let pid = child.start().map_err(cannot_run)?;
    let (sampler, batches) = Sampler::start(source, Arc::default());
    let analysis = std::thread::spawn(move || {
        crate::linux::set_thread_priority(crate::linux::Priority::Lowest);
        Profile::of(batches)
    });
    let status = supervisor.wait(pid, None)?.unwrap_or_default();
    drop(sampler);
    let profile = analysis.join().map_err(|_| anyhow::anyhow!("the samples could not be analysed"))?;
    Ok((profile, status))
}

/// So that a long run is not wasted.
fn check_destination(output: Option<&Path>, program: &Path) -> anyhow::Result<()> {
    let target = output.unwrap_or(Path::new("."));
    ensure!(!is_same_file(target, program), "the rules would overwrite the program; give -o another name");
    let probe = match output.filter(|output| output.exists()) {
        Some(existing) => File::options().write(true).open(existing),
        None => {
            tempfile::tempfile_in(Path::new(".").join(output.and_then(Path::parent).unwrap_or(Path::new(""))))
        }
    };
    let complaint =
        || format!("cannot write the rules to {}; choose another place with -o", target.display());
    probe.map(drop).with_context(complaint)
}

fn save(output: Option<&Path>, program: &str, text: &str) -> std::io::Result<PathBuf> {
    if let Some(output) = output {
        return fs::write(output, text).map(|()| output.to_owned());
    }
    let (path, mut file) = crate::output::first_unused(program, "toml", |path| {
        File::create_new(&path).map(|file| (path, file))
    })?;
    file.write_all(text.as_bytes()).map(|()| path)
}
