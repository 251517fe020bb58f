//! The `itt-inject` command.

mod cli;
mod commands;
mod console;
mod hooks;
mod linux;
mod output;
mod progress;
mod record;
mod sampling;
mod server;
mod stacks;
mod sync;

use std::process::ExitCode;

use clap::Parser;

use cli::{Cli, Command};
use commands::record::OWN_FAILURE;

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return ExitCode::from(if error.use_stderr() { OWN_FAILURE } else { 0 });
        }
    };
    let outcome = match cli.command {
        None => commands::record::run(&cli.record),
        Some(Command::Report(options)) => commands::report::run(options),
        Some(Command::Diff(options)) => commands::diff::run(options),
        Some(Command::Open(options)) => commands::open::run(options),
        Some(Command::Convert(options)) => commands::convert::run(options),
        Some(Command::Check(options)) => commands::check::run(&options),
        Some(Command::Symbols(options)) => commands::symbols::run(&options),
        Some(Command::Suggest(options)) => commands::suggest::run(&options),
    };
    outcome.unwrap_or_else(|error| {
        console::error(&error);
        ExitCode::from(
            error.downcast_ref::<commands::record::CannotRun>().map_or(OWN_FAILURE, |cause| cause.status()),
        )
    })
}
