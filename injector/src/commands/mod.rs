//! One module for each command.

pub mod check;
pub mod convert;
pub mod diff;
pub mod open;
pub mod record;
pub mod report;
pub mod suggest;
pub mod symbols;
mod trace_file;

use std::fs::File;
use std::io::Read;

use itt_rules::{Loader, RuleSet, limits};

use crate::cli::RuleOptions;

/// Rules from the command line go in `domain`.
fn load_rules(options: &RuleOptions, domain: &str, may_be_empty: bool) -> anyhow::Result<RuleSet> {
    let mut loader = Loader::new(|path| {
        let mut bytes = Vec::new();
        File::open(path)?.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    });
    options.rules.iter().for_each(|path| loader.add_file(path));
    options.frame.iter().for_each(|function| loader.add_frame(function, domain));
    options.task.iter().for_each(|pattern| loader.add_task(pattern, domain));
    let rules = loader.finish()?;
    anyhow::ensure!(
        may_be_empty || !rules.rules.is_empty(),
        "there are no rules; name functions with --rules FILE, --task or --frame, or use --sample"
    );
    let within = rules.rules.iter().filter(|rule| rule.within.is_some()).count();
    anyhow::ensure!(
        within <= u64::BITS as usize,
        "at most {} rules can have `within`; there are {within}",
        u64::BITS
    );
    Ok(rules)
}
