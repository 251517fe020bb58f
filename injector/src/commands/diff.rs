//! Compares two traces.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::ensure;
use itt_analysis::diff::{Comparison, Timings};

use super::trace_file::TraceFile;
use crate::console;

const MAX_REGRESSIONS_SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct Options {
    /// The trace from before the change
    old: PathBuf,
    /// The trace from after it
    new: PathBuf,
    /// Exit with 1 if a function or frame got slower by more than this, such as 10%, and that is not noise
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_over: Option<f64>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).trim().parse().ok();
    number
        .filter(|percent| (0.0..f64::INFINITY).contains(percent))
        .ok_or("expected a percentage, such as 10%")
}

pub fn run(options: Options) -> anyhow::Result<ExitCode> {
    let timings = |path: &Path| TraceFile::open(Some(path))?.read(Timings::of);
    let comparison = Comparison::new(&timings(&options.old)?, &timings(&options.new)?);
    if options.json {
        console::print(serde_json::to_string_pretty(&comparison)?)?;
    } else {
        console::print(&comparison)?;
    }
    let Some(limit) = options.fail_over else { return Ok(ExitCode::SUCCESS) };
    ensure!(
        !comparison.changes.is_empty(),
        "there is nothing to compare; record both runs with the same rules"
    );
    let mut status = ExitCode::SUCCESS;
    for regression in comparison.regressions(limit).take(MAX_REGRESSIONS_SHOWN) {
        console::say(format_args!("regression of over {limit}%: {regression}"));
        status = ExitCode::FAILURE;
    }
    Ok(status)
}
