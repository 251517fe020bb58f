//! Hands a trace to the Perfetto UI in the user's browser.

mod browser;
mod handover;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use itt_analysis::outline;

use self::browser::Browser;
use self::handover::{ADDRESS, Handover, ORIGIN};
use super::trace_file::TraceFile;
use crate::console;

/// Enough for a browser to start, and for its user to allow the connection.
const PATIENCE: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
pub struct Options {
    /// [default: the newest trace in this folder]
    trace: Option<PathBuf>,
    /// Print the link instead of starting a browser, and wait for it to be opened
    #[arg(long)]
    no_browser: bool,
}

pub fn run(options: Options) -> anyhow::Result<ExitCode> {
    let trace = TraceFile::open(options.trace.as_deref())?;
    trace.read(outline)?.size_note.iter().for_each(console::warn);
    let program = Browser::find().filter(|_| !options.no_browser);
    if program.is_none() && !options.no_browser {
        return Ok(advise(&trace, "found no browser"));
    }
    let handover = Handover::listen(&trace).with_context(|| {
        format!(
            "cannot listen on {ADDRESS}, the one port that the Perfetto UI loads from; {}",
            by_hand(&trace)
        )
    })?;
    let link = handover.link();
    let mut browser = match program.map(|program| Browser::start(&program, &link)).transpose() {
        Ok(browser) => browser,
        Err(error) => return Ok(advise(&trace, &format!("cannot start the browser: {error}"))),
    };
    console::say(format_args!("waiting for a browser to open {link}"));
    let start = Instant::now();
    while !handover.serve_briefly()? {
        if browser.as_mut().is_some_and(Browser::has_failed) {
            return Ok(advise(&trace, "the browser failed"));
        }
        ensure!(start.elapsed() < PATIENCE, "no browser asked for the trace; {}", by_hand(&trace));
    }
    console::say(format_args!("the browser has {}; it is not uploaded anywhere", trace.path.display()));
    Ok(ExitCode::SUCCESS)
}

fn by_hand(trace: &TraceFile) -> String {
    let path = std::path::absolute(&trace.path).unwrap_or_else(|_| trace.path.clone());
    format!("go to {ORIGIN}, choose \"Open trace file\" and pick {}", path.display())
}

fn advise(trace: &TraceFile, problem: &str) -> ExitCode {
    console::say(format_args!("{problem}; {}", by_hand(trace)));
    console::say(
        "from another machine, connect with `ssh -L 9001:127.0.0.1:9001` and use `open --no-browser`",
    );
    ExitCode::SUCCESS
}
