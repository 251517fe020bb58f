//! Shows what the rules would do to a program, without running it.

use std::fmt::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use itt_analysis::printable;
use itt_trace::Gap;

use crate::cli::RuleOptions;
use crate::console;
use crate::hooks::{Catalog, Installer, Part};
use crate::linux::libraries;
use crate::record::round::Notice;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    rules: RuleOptions,
    /// A program or a library
    program: PathBuf,
}

pub fn run(options: &Options) -> anyhow::Result<ExitCode> {
    check(options).or_else(|error| {
        console::error(&error);
        Ok(ExitCode::FAILURE)
    })
}

fn check(options: &Options) -> anyhow::Result<ExitCode> {
    let name = options.program.file_name().unwrap_or_default().to_string_lossy();
    let rules = Arc::new(super::load_rules(&options.rules, &name, false)?);
    let (sender, notices) = crossbeam_channel::unbounded();
    let installer = Installer::new(rules.clone(), Catalog::new(sender));
    let hooks = installer.preview(&libraries::modules_of(&options.program)?)?;

    let mut text = String::new();
    for (index, rule) in rules.rules.iter().enumerate() {
        let uses = hooks.iter().flat_map(|(module, hook)| hook.uses.iter().map(move |usage| (module, usage)));
        let uses: Vec<_> = uses.filter(|(_, (usage, _))| usage.rule == index).collect();
        writeln!(text, "{}: {} function{}", rule.origin, uses.len(), if uses.len() == 1 { "" } else { "s" })?;
        for (module, (usage, reader)) in uses {
            let role = match usage.part {
                Part::Call => "",
                Part::Boundary => "boundary: ",
                Part::Begin => "begin: ",
                Part::End => "end: ",
                Part::Within => "within: ",
            };
            writeln!(text, "  {role}{} in {}", printable(&usage.name), printable(module))?;
            for capture in reader.captures.iter().chain(&reader.amount).chain(&reader.x).chain(&reader.y) {
                writeln!(
                    text,
                    "    {}: {}, at {}",
                    printable(&capture.key),
                    printable(&capture.description),
                    capture.at
                )?;
            }
        }
    }
    console::print(text)?;

    let mut problems = installer.coverage(&[]).unmatched;
    problems.extend(notices.try_iter().filter_map(|notice| match notice {
        Notice::Gap(Gap::Refused { function, module, reason }) => {
            Some(format!("cannot hook `{function}` in {module}: {reason}"))
        }
        _ => None,
    }));
    if let Err(mistakes) = installer.catalog.take_mistakes() {
        console::error(&mistakes.into());
        problems.push("the rules have mistakes".into());
    }
    problems.iter().for_each(console::warn);
    Ok(if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
