//! Folded stacks, which flame-graph tools read: `outer;inner NANOSECONDS` on each line.

use std::fmt::Write;

use itt_trace::Interval;

use crate::attribution::attribute;
use crate::attribution::breakdown::named_stacks;
use crate::attribution::ledger::Ledger;
use crate::study::plan::Plan;
use crate::survey::Survey;
use crate::{Error, Options, Source, printable};

/// The self time of each stack within the interval. The stacks are those of the samples, if there
/// are any and `only_tasks` is false.
pub fn folded(
    source: &(impl Source + ?Sized),
    interval: Interval,
    only_tasks: bool,
) -> Result<String, Error> {
    let survey = Survey::of(source, &Options::default())?;
    let has_samples = survey.sampling_period().is_some();
    let mut plan = Plan::default();
    let profile = plan.add_interval(interval);
    let mut ledger = Ledger::new(&survey.names, &plan.purposes, plan.targets);
    attribute(source, &mut ledger, survey.long_tasks, plan.explained)?;
    let [tasks, samples] = named_stacks(ledger.profile(profile), &ledger);
    let mut text = String::new();
    for (path, nanoseconds) in if has_samples && !only_tasks { samples } else { tasks } {
        let names = Vec::from_iter(path.iter().map(|name| name.replace(';', ",")));
        let _ = writeln!(text, "{} {nanoseconds}", printable(&names.join(";")));
    }
    Ok(text)
}
