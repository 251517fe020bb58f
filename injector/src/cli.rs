//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};

use crate::commands;

/// Records frames and tasks of a program that nobody instrumented, in a trace for Perfetto.
#[derive(Parser)]
#[command(
    version,
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    arg_required_else_help = true
)]
#[command(disable_help_subcommand = true)]
#[command(
    override_usage = "itt-inject [OPTIONS] <PROGRAM> [ARGS]...\n       itt-inject [OPTIONS] --pid <PID>\n       itt-inject <COMMAND>"
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub record: Record,
}

#[derive(Subcommand)]
pub enum Command {
    /// Say which frames and functions of a trace were slow, and why
    Report(commands::report::Options),
    /// Compare two traces, and tell real changes from noise
    Diff(commands::diff::Options),
    /// Show a trace in the Perfetto UI
    Open(commands::open::Options),
    /// Write a trace as Chrome JSON, CSV or folded stacks, or cut out a time window
    Convert(commands::convert::Options),
    /// Show what the rules match in a program, without running it
    Check(commands::check::Options),
    /// Sample a run of a program, and draft a rules file for it
    Suggest(commands::suggest::Options),
    /// List the functions of a program and its libraries
    Symbols(commands::symbols::Options),
}

#[derive(Args, Default)]
pub struct RuleOptions {
    /// A rules file; may be repeated
    #[arg(short, long, value_name = "FILE")]
    pub rules: Vec<PathBuf>,
    /// Record each call of the matching functions as a task; may be repeated
    #[arg(long, value_name = "PATTERN")]
    pub task: Vec<String>,
    /// Record each call of this function as a frame; may be repeated
    #[arg(long, value_name = "FUNCTION")]
    pub frame: Vec<String>,
}

#[derive(Args)]
pub struct Record {
    #[command(flatten)]
    pub rules: RuleOptions,
    /// The trace: .pftrace, or .json for Chrome's format [default: PROGRAM-DATE-TIME.pftrace]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Print warnings only
    #[arg(short, long)]
    pub quiet: bool,
    /// Exit with 125 if a rule matched nothing or a hook was refused
    #[arg(long)]
    pub strict: bool,
    /// Do not follow fork or exec
    #[arg(long)]
    pub no_children: bool,
    /// Attach to this running process; Ctrl-C detaches
    #[arg(short, long, conflicts_with = "program")]
    pub pid: Option<u32>,
    /// Finish the trace after this long, such as 10s; the program runs on
    #[arg(long, value_name = "TIME", value_parser = itt_rules::parse_duration)]
    pub duration: Option<Duration>,
    /// Sample call stacks too, this many times a second [default: 1000, or 250 without perf events]
    #[arg(long, value_name = "HZ", require_equals = true, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    pub sample: Option<Option<u32>>,
    /// The program to run, and its arguments
    #[arg(value_name = "PROGRAM", required_unless_present = "pid", trailing_var_arg = true)]
    pub program: Vec<OsString>,
}
