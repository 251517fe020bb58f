//! Lists the functions of a program and its libraries.

use std::fmt::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use itt_analysis::printable;
use itt_symbols::Name;
use itt_types::TypeSource;

use crate::cli::RuleOptions;
use crate::console;
use crate::hooks::{Catalog, Installer};
use crate::linux::libraries;

#[derive(clap::Args)]
pub struct Options {
    /// A program or a library
    program: PathBuf,
    /// A name or a glob, as in a rule
    #[arg(default_value = "*")]
    pattern: String,
}

pub fn run(options: &Options) -> anyhow::Result<ExitCode> {
    let rules = super::load_rules(
        &RuleOptions { task: vec![options.pattern.clone()], ..RuleOptions::default() },
        "symbols",
        false,
    )?;
    let installer = Installer::new(Arc::new(rules), Catalog::new(crossbeam_channel::unbounded().0));
    for file in installer
        .open_all(&libraries::modules_of(&options.program)?)?
        .iter()
        .filter(|file| !file.matches.is_empty())
    {
        let build_id =
            file.module.build_id().map(|id| format!(" (build id {})", crate::hooks::hexadecimal(id)));
        let mut text = format!("{}{}\n", printable(&file.name), build_id.unwrap_or_default());
        for found in &file.matches {
            let Name { qualified, parameters } = Name::of(&found.symbol);
            let name = qualified + parameters.as_deref().unwrap_or_default();
            write!(text, "  {:#010x}  {}", found.address.0, printable(&name))?;
            if parameters.is_none() && name != found.symbol && found.symbol.starts_with(&name) {
                write!(text, " [{}]", printable(&found.symbol))?;
            }
            // An IFUNC's address is that of its resolver.
            if let Some(Ok(Some(signature))) =
                (!found.indirect).then(|| file.types.at(found.address).function())
            {
                write!(text, "  {}", printable(&signature.to_string()))?;
            }
            text.push('\n');
        }
        console::print(text)?;
    }
    let unmatched = installer.coverage(&[]).unmatched;
    unmatched.iter().for_each(console::warn);
    Ok(if unmatched.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
