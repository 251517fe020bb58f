//! A report as text: frames first, then the top rows of each table, then whatever limits the figures.

use std::fmt::{self, Formatter};

use super::table::{bar, row};
use super::{Grouped, Table, headline, printable};
use crate::{Count, HistogramReport, Name, Owner, Report};

const BUCKET_ROWS: usize = 70;
pub const OTHER_ROWS: usize = 15;

/// Whole lines, each ending in a newline.
impl fmt::Display for Report {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let text = ReportText::new(self);
        writeln!(out, "{}\n{}", printable(&self.command.join(" ")), headline(self))?;
        text.frames(out)?;
        // Figures for the whole run would be mistaken for those of the chosen frames.
        if self.frames.iter().all(|frames| frames.breakdown.is_none()) {
            text.functions(out)?;
            self.histograms.iter().try_for_each(|histogram| text.histogram(out, histogram))?;
            text.counters(out)?;
            text.counts(out, "Marker", &self.markers)?;
            text.metadata(out)?;
            text.counts(out, "End without a begin", &self.unmatched_ends)?;
        }
        text.groups(out)?;
        self.breakdown.iter().try_for_each(|breakdown| breakdown.write_stacks(out))?;
        text.gaps(out)?;
        self.notes.iter().try_for_each(|note| writeln!(out, "\n{}", printable(note)))
    }
}

pub struct ReportText<'a> {
    pub report: &'a Report,
    several_domains: bool,
}

impl ReportText<'_> {
    fn new(report: &Report) -> ReportText<'_> {
        let mut names = (report.functions.iter().map(|function| &function.name))
            .chain(report.frames.iter().map(|frames| &frames.name))
            .chain(report.histograms.iter().map(|histogram| &histogram.name))
            .chain(report.counters.iter().map(|counter| &counter.name))
            .chain(report.markers.iter().map(|marker| &marker.name));
        let first = names.next();
        ReportText {
            report,
            several_domains: first.is_some_and(|first| names.any(|name| name.domain != first.domain)),
        }
    }

    pub fn name(&self, Name { name, domain }: &Name) -> String {
        if self.several_domains { format!("{domain}: {name}") } else { name.clone() }
    }

    fn histogram(&self, out: &mut Formatter, histogram: &HistogramReport) -> fmt::Result {
        let tallest = histogram.y.iter().map(|y| y.to_f64()).fold(f64::MIN_POSITIVE, f64::max);
        let points: Vec<_> = histogram.x.iter().zip(&histogram.y).collect();
        let Name { name, domain } = &histogram.name;
        Table::new(&["x", "y"], &format!("{domain}: {name}"), BUCKET_ROWS)
            .write(out, &points, |(x, y)| vec![x.to_string(), y.to_string(), bar(y.to_f64(), tallest)])
    }

    fn counters(&self, out: &mut Formatter) -> fmt::Result {
        let table = Table::new(&["Updates", "Min", "Max", "Last"], "Counter", OTHER_ROWS);
        table.write(out, &self.report.counters, |counter| {
            let [min, max, last] = [counter.min, counter.max, counter.last].map(|value| value.to_string());
            vec![Grouped(counter.updates).to_string(), min, max, last, self.name(&counter.name)]
        })
    }

    fn counts(&self, out: &mut Formatter, heading: &str, counts: &[Count]) -> fmt::Result {
        Table::new(&["Count"], heading, OTHER_ROWS)
            .write(out, counts, |count| row(&[count.count], &[], self.name(&count.name)))
    }

    fn metadata(&self, out: &mut Formatter) -> fmt::Result {
        let values: Vec<_> = (self.report.metadata.iter())
            .flat_map(|metadata| metadata.values.iter().map(|(key, value)| (metadata.owner, key, value)))
            .collect();
        Table::new(&["Scope"], "Metadata", OTHER_ROWS).write(out, &values, |(owner, key, value)| {
            let scope = match owner {
                Owner::Global => "global".into(),
                Owner::Process { pid } => format!("process {pid}"),
                Owner::Thread { tid } => format!("thread {tid}"),
            };
            vec![scope, format!("{key} = {value}")]
        })
    }

    fn gaps(&self, out: &mut Formatter) -> fmt::Result {
        Table::new(&[], "Not hooked", OTHER_ROWS).write(out, &self.report.skipped, |skipped| {
            vec![format!("{} in {}: {}", skipped.function, skipped.module, skipped.reason)]
        })?;
        Table::new(&["PID"], "Not traced", OTHER_ROWS).write(out, &self.report.untraced, |child| {
            vec![child.pid.to_string(), format!("{}: {}", child.program, child.reason)]
        })
    }
}
