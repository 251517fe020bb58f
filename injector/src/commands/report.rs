//! Analyses a trace.

use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use itt_analysis::{Page, Report, Thresholds, analyse};
use itt_trace::{FrameType, Nanos};

use super::trace_file::TraceFile;
use crate::console;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Options {
    /// [default: the newest trace in this folder]
    trace: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Write a self-contained page with charts and flame graphs
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Count longer frames as slow, such as 20ms or 50fps [default: as recorded]
    #[arg(long, value_name = "TIME", value_parser = frame_time)]
    slow: Option<Nanos>,
    /// Count shorter frames as fast [default: as recorded]
    #[arg(long, value_name = "TIME", value_parser = frame_time)]
    fast: Option<Nanos>,
    /// Add statistics for each value of this capture
    #[arg(long, value_name = "KEY")]
    group_by: Option<String>,
    #[command(flatten)]
    focus: Focus,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Drill-down")]
struct Focus {
    /// Only this domain
    #[arg(long, value_name = "NAME")]
    domain: Option<String>,
    /// The functions and call stacks in the frames of this type
    #[arg(long, value_name = "TYPE", value_parser = frame_type())]
    frame_type: Option<FrameType>,
    /// The causes, functions and call stacks of this frame
    #[arg(long, value_name = "NUMBER", conflicts_with = "frame_type")]
    frame: Option<u64>,
    /// Only this function, or those whose names contain this, with their call stacks
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Add the call stacks of the whole run
    #[arg(long)]
    stacks: bool,
}

fn frame_time(text: &str) -> Result<Nanos, itt_rules::DurationError> {
    itt_rules::parse_frame_time(text).map(|time| Nanos(time.as_nanos() as u64))
}

fn frame_type() -> impl TypedValueParser<Value = FrameType> {
    PossibleValuesParser::new(FrameType::ALL.map(FrameType::name))
        .try_map(|name| FrameType::ALL.into_iter().find(|known| known.name() == name).ok_or("no such type"))
}

pub fn run(options: Options) -> anyhow::Result<ExitCode> {
    let Options { trace, json, html, slow, fast, group_by, focus } = options;
    ensure!(slow.zip(fast).is_none_or(|(slow, fast)| fast <= slow), "--fast is longer than --slow");
    let Focus { domain, frame_type, frame, function, stacks } = focus;
    let thresholds = Thresholds { slow, fast };
    let wanted = itt_analysis::Options { thresholds, group_by, domain, frame_type, frame, function, stacks };
    let trace = TraceFile::open(trace.as_deref())?;
    let report = match &html {
        Some(path) => write_page(&trace, &wanted, path)?,
        None => trace.read(|trace| analyse(trace, &wanted))?,
    };
    if json {
        console::print(serde_json::to_string_pretty(&report)?)?;
    } else if html.is_none() {
        console::print(report)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn write_page(trace: &TraceFile, wanted: &itt_analysis::Options, path: &Path) -> anyhow::Result<Report> {
    let mut output = Output::at(path, &[&trace.path])?;
    let page = trace.read(|trace| Page::new(trace, wanted))?;
    (output.claim().and_then(|file| page.write(BufWriter::new(file))))
        .with_context(|| format!("cannot write {}", path.display()))?;
    console::say(format_args!("wrote {}", path.display()));
    Ok(page.report)
}
