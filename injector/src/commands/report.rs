//! Analyses a trace.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use itt_analysis::Analysis;
use itt_trace::Completeness;

use crate::output::EXTENSION;
use crate::{cli, console};

pub fn run(options: &cli::Report) -> anyhow::Result<ExitCode> {
    let path = options.trace.clone().map_or_else(newest_trace, Ok)?;
    let mut analysis = Analysis::default();
    let completeness =
        itt_trace::read(&path, &mut analysis).with_context(|| format!("cannot read {}", path.display()))?;
    if completeness == Completeness::CutShort {
        console::warn(format_args!("{} is cut short; this covers what it holds", path.display()));
    }
    let report = analysis.into_report(completeness);
    if options.json {
        console::print(serde_json::to_string_pretty(&report)?)?
    } else {
        console::print(report)?
    }
    Ok(ExitCode::SUCCESS)
}

fn newest_trace() -> anyhow::Result<PathBuf> {
    let paths = std::fs::read_dir(".")?.flatten().map(|entry| PathBuf::from(entry.file_name()));
    let traces = paths.filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION));
    let newest = traces.max_by_key(|path| path.metadata().and_then(|file| file.modified()).ok());
    newest.with_context(|| format!("there is no .{EXTENSION} file in this folder; name a trace"))
}
