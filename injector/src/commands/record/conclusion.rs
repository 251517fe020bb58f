//! What the user is told at the end of a recording.

use std::path::Path;

use itt_trace::Gap;

use crate::hooks::Installer;
use crate::record::Outcome;
use crate::{cli, console};

/// Of each kind.
const MAX_WARNINGS: usize = 20;

/// Completes the trace and tells the user about it. Returns false if `--strict` has cause to fail.
pub fn conclude(options: &cli::Record, installer: &Installer, outcome: Outcome, path: &Path) -> bool {
    let written = outcome.writer.finish();
    let coverage = installer.coverage(&outcome.called);
    let (mut refused, mut missing) = (Vec::new(), Vec::new());
    for gap in outcome.gaps {
        match gap {
            Gap::Refused { function, module, reason } => {
                refused.push(format!("refused to hook `{function}` in {module}: {reason}"))
            }
            Gap::Untraced { pid, program, reason } => {
                missing.push(format!("{program} (pid {pid}) was not traced: {reason}"))
            }
            Gap::Lost { events, reason } => {
                missing.push(format!("{events} or more events were lost: {reason}"))
            }
        }
    }
    if !options.quiet {
        console::block(outcome.summary);
    }
    for warnings in [&coverage.unmatched, &coverage.uncalled] {
        warnings.iter().for_each(console::warn);
    }
    for warnings in [&refused, &missing] {
        warnings.iter().take(MAX_WARNINGS).for_each(console::warn);
        if warnings.len() > MAX_WARNINGS {
            console::warn(format_args!(
                "and {} more like these; `itt-inject report --json` lists them",
                warnings.len() - MAX_WARNINGS
            ));
        }
    }
    match &written {
        Ok(_) if options.quiet => {}
        Ok(_) => console::say(format_args!("wrote {}; open it at https://ui.perfetto.dev", path.display())),
        Err(error) => console::warn(format_args!("the trace {} is cut short: {error}", path.display())),
    }
    !options.strict || coverage.unmatched.is_empty() && refused.is_empty() && written.is_ok()
}
