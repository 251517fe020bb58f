//! Writes a trace, or a part of it, in another format.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use itt_analysis::export::{CsvWriter, folded};
use itt_analysis::{Outline, Source, outline};
use itt_trace::{Interval, Sink, Timestamp, Window, Writer};

use super::trace_file::TraceFile;
use crate::console;
use crate::output::{EXTENSION, Output};

#[derive(clap::Args)]
pub struct Options {
    /// The trace to read
    trace: PathBuf,
    /// The file to write: .pftrace, .json (Chrome's format), .csv or .folded (for flame graphs)
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Leave out what ended before this time after the first event, such as 1.5s
    #[arg(long, value_name = "TIME", value_parser = time_into_run)]
    from: Option<Duration>,
    /// Leave out what began after this time
    #[arg(long, value_name = "TIME", value_parser = time_into_run)]
    to: Option<Duration>,
    /// Fold the stacks of hooked calls even if there are samples
    #[arg(long)]
    tasks: bool,
}

#[derive(PartialEq)]
enum Kind {
    Trace,
    Csv,
    Folded,
}

fn time_into_run(text: &str) -> Result<Duration, itt_rules::DurationError> {
    if text == "0" { Ok(Duration::ZERO) } else { itt_rules::parse_duration(text) }
}

pub fn run(options: Options) -> anyhow::Result<ExitCode> {
    let kind = kind_of(&options.output)?;
    ensure!(!options.tasks || kind == Kind::Folded, "--tasks is for .folded files");
    let trace = TraceFile::open(Some(&options.trace))?;
    let mut output = Output::at(&options.output, &[&trace.path])?;
    // Reading it through first also keeps a damaged trace from costing the user an existing output.
    let outline = trace.read(outline)?;
    let interval = interval(&options, &outline)?;
    let failure = || format!("cannot write {}", options.output.display());
    let mut file = output.claim().with_context(failure)?;
    match kind {
        Kind::Trace => {
            let writer = Writer::new(file, output.format()).with_workers(|| {});
            copy(&trace, interval, writer)?.finish().with_context(failure)?;
            outline.size_note.iter().filter(|_| interval == Interval::ALL).for_each(console::say);
        }
        Kind::Csv => {
            copy(&trace, interval, CsvWriter::new(file, &outline.keys))?.finish().with_context(failure)?
        }
        Kind::Folded => {
            let stacks = trace.read(|trace| folded(trace, interval, options.tasks))?;
            file.write_all(stacks.as_bytes()).with_context(failure)?;
        }
    }
    console::say(format_args!("wrote {}", options.output.display()));
    Ok(ExitCode::SUCCESS)
}

fn kind_of(path: &Path) -> anyhow::Result<Kind> {
    Ok(match &*path.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
        EXTENSION | "json" => Kind::Trace,
        "csv" => Kind::Csv,
        "folded" => Kind::Folded,
        _ => bail!(
            "cannot tell the format of {}; end its name in .pftrace, .json, .csv or .folded",
            path.display()
        ),
    })
}

fn interval(options: &Options, outline: &Outline) -> anyhow::Result<Interval> {
    let time = |offset: Duration| Timestamp(outline.start.0.saturating_add(offset.as_nanos() as u64));
    let start = options.from.map_or(Interval::ALL.start, time);
    let end = options.to.map_or(Interval::ALL.end, time);
    ensure!(start < end, "--to must be later than --from");
    let length = Duration::from_nanos(outline.end.since(outline.start).0);
    ensure!(start <= outline.end, "--from is past the end of the trace, which is {length:.3?} long");
    Ok(Interval { start, end })
}

fn copy<S: Sink>(trace: &TraceFile, interval: Interval, sink: S) -> anyhow::Result<S> {
    let mut window = Window::new(sink, interval);
    trace.read(|trace| trace.replay(&mut window))?;
    Ok(window.finish())
}
