//! A report as text: the top rows of each table, then whatever limits the figures.

use std::fmt::{self, Formatter};

use super::{Counted, Duration, Grouped, Table, printable};
use crate::{Count, FunctionReport, HistogramReport, Name, Owner, Report, SlowFrame};

const FUNCTION_ROWS: usize = 30;
const BUCKET_ROWS: usize = 70;
const OTHER_ROWS: usize = 15;
const SLOW_FRAME_ROWS: usize = 5;
const CAUSES_PER_ROW: usize = 3;
const BAR_CHARS: f64 = 40.0;

/// Whole lines, each ending in a newline.
impl fmt::Display for Report {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let text = ReportText::new(self);
        text.heading(out)?;
        text.frames(out)?;
        text.functions(out)?;
        self.histograms.iter().try_for_each(|histogram| text.histogram(out, histogram))?;
        text.counters(out)?;
        text.counts(out, "Marker", &self.markers)?;
        text.metadata(out)?;
        text.counts(out, "End without a begin", &self.unmatched_ends)?;
        text.gaps(out)?;
        text.notes(out)
    }
}

struct ReportText<'a> {
    report: &'a Report,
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

    fn name(&self, Name { name, domain }: &Name) -> String {
        if self.several_domains { format!("{domain}: {name}") } else { name.clone() }
    }

    fn heading(&self, out: &mut Formatter) -> fmt::Result {
        let report = self.report;
        writeln!(out, "{}", printable(&report.command.join(" ")))?;
        writeln!(
            out,
            "{} and {} in {}, on {} in {}",
            Counted(
                report.functions.iter().fold(0, |calls, function| function.calls.saturating_add(calls)),
                "call"
            ),
            Counted(report.frames.iter().map(|frames| frames.count).sum(), "frame"),
            Duration(report.duration_ns),
            Counted(report.threads, "thread"),
            Counted(report.processes, "process"),
        )
    }

    fn frames(&self, out: &mut Formatter) -> fmt::Result {
        let table = Table::new(&["Frames", "Slow", "Good", "Fast", "p50", "p99", "Max"], "Frame", OTHER_ROWS);
        table.write(out, &self.report.frames, |frames| {
            let counts = [frames.count, frames.slow, frames.good, frames.fast];
            row(&counts, &[frames.p50_ns, frames.p99_ns, frames.max_ns], self.name(&frames.name))
        })?;
        for frames in self.report.frames.iter().take(OTHER_ROWS) {
            let heading = format!("Slowest of {}, and what took longer than usual", self.name(&frames.name));
            let slowest = &frames.slowest[..frames.slowest.len().min(SLOW_FRAME_ROWS)];
            Table::new(&["Frame", "Time"], &heading, SLOW_FRAME_ROWS)
                .write(out, slowest, |frame| row(&[frame.frame], &[frame.duration_ns], self.causes(frame)))?;
        }
        Ok(())
    }

    fn causes(&self, frame: &SlowFrame) -> String {
        let causes = frame.causes.iter().take(CAUSES_PER_ROW);
        Vec::from_iter(
            causes.map(|cause| format!("{} +{}", self.name(&cause.name), Duration(cause.extra_ns))),
        )
        .join(", ")
    }

    fn functions(&self, out: &mut Formatter) -> fmt::Result {
        let table = Table::new(&["Calls", "Total", "Self", "p50", "p99", "Max"], "Function", FUNCTION_ROWS);
        table.write(out, &self.report.functions, |function| {
            let times =
                [function.total_ns, function.self_ns, function.p50_ns, function.p99_ns, function.max_ns];
            row(&[function.calls], &times, self.name(&function.name) + &unusual_calls(function))
        })
    }

    fn histogram(&self, out: &mut Formatter, histogram: &HistogramReport) -> fmt::Result {
        let tallest = histogram.y.iter().map(|y| y.to_f64()).fold(f64::MIN_POSITIVE, f64::max);
        let points: Vec<_> = histogram.x.iter().zip(&histogram.y).collect();
        Table::new(&["x", "y"], &self.name(&histogram.name), BUCKET_ROWS).write(out, &points, |(x, y)| {
            vec![x.to_string(), y.to_string(), "█".repeat((y.to_f64() / tallest * BAR_CHARS).ceil() as usize)]
        })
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

    fn notes(&self, out: &mut Formatter) -> fmt::Result {
        let Report { paused, stalls, lost_events, loss_reasons, cut_short, .. } = self.report;
        let notes = [
            (paused.count > 0).then(|| format!("Recording was paused {paused}.")),
            (stalls.count > 0).then(|| format!("The program waited for itt-inject {stalls}.")),
            (!loss_reasons.is_empty())
                .then(|| format!("Lost {}: {}.", Counted(*lost_events, "event"), loss_reasons.join("; "))),
            cut_short.then(|| "The trace is cut short: these figures cover the run up to the cut.".into()),
        ];
        notes.iter().flatten().try_for_each(|note| writeln!(out, "\n{}", printable(note)))
    }
}

fn row(counts: &[u64], times: &[u64], text: String) -> Vec<String> {
    let counts = counts.iter().map(|&count| Grouped(count).to_string());
    counts.chain(times.iter().map(|&ns| Duration(ns).to_string())).chain([text]).collect()
}

fn unusual_calls(function: &FunctionReport) -> String {
    let kinds = [
        (function.slow, "slow"),
        (function.unwound, "unwound"),
        (function.unfinished, "unfinished"),
        (function.tail_calls, "ended at a tail call"),
    ];
    let found = kinds.iter().filter(|(count, _)| *count > 0);
    let found: Vec<_> = found.map(|&(count, kind)| format!("{} {kind}", Grouped(count))).collect();
    if found.is_empty() { String::new() } else { format!("  ({})", found.join(", ")) }
}
