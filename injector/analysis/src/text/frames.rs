//! The frames of a report as text.

use std::fmt::{self, Formatter};

use super::report::{OTHER_ROWS, ReportText};
use super::sentences::{described, listed};
use super::table::{bar, row};
use super::{Duration, Grouped, Table, printable};
use crate::{Bin, ExplainedFrame, FramesReport};

const SLOW_FRAME_ROWS: usize = 5;
const CAUSES_PER_FRAME: usize = 3;
const HISTOGRAM_ROWS: usize = 16;

impl ReportText<'_> {
    pub fn frames(&self, out: &mut Formatter) -> fmt::Result {
        let headings = ["Frames", "Slow", "Good", "Fast", "p50", "p99", "Max", "fps", "1% low", "0.1% low"];
        Table::new(&headings, "Frame", OTHER_ROWS).write(out, &self.report.frames, |frames| {
            let counts = [frames.count, frames.split.slow, frames.split.good, frames.split.fast];
            let mut cells =
                row(&counts, &[frames.p50_ns, frames.p99_ns, frames.max_ns], self.name(&frames.name));
            let rates = [frames.fps, frames.low_1_percent_fps, frames.low_0_1_percent_fps];
            cells.splice(cells.len() - 1..cells.len() - 1, rates.map(rate));
            cells
        })?;
        for frames in self.report.frames.iter().take(OTHER_ROWS) {
            writeln!(out, "\n{}: {}", printable(&self.name(&frames.name)), printable(&frames.verdict))?;
            self.slowest(out, frames)?;
            match &frames.breakdown {
                Some(breakdown) => {
                    breakdown.write_functions(out).and_then(|()| breakdown.write_stacks(out))?
                }
                None => frame_times(out, &frames.histogram)?,
            }
        }
        Ok(())
    }

    fn slowest(&self, out: &mut Formatter, frames: &FramesReport) -> fmt::Result {
        // One frame that was asked for gets all of its causes.
        let causes = if frames.slowest.len() == 1 { usize::MAX } else { CAUSES_PER_FRAME };
        let slow = frames.slowest.iter().filter(|frame| frame.frame_type == "slow").count();
        let shown = if slow == 0 { SLOW_FRAME_ROWS } else { slow.min(SLOW_FRAME_ROWS) };
        let rows =
            Vec::from_iter(frames.slowest.iter().take(shown).flat_map(|frame| self.rows(frame, causes)));
        Table::new(
            &["Frame", "At", "Time", "Extra"],
            "Slowest frames, and what took longer than usual",
            usize::MAX,
        )
        .write(out, &rows, Clone::clone)
    }

    fn rows(&self, frame: &ExplainedFrame, causes: usize) -> Vec<Vec<String>> {
        let extra = |nanoseconds| format!("+{}", Duration(nanoseconds));
        let mut lines = Vec::new();
        if !frame.values.is_empty() {
            lines.push((String::new(), format!("with {}", listed(&frame.values))));
        }
        for cause in frame.causes.iter().take(causes) {
            lines.push((extra(cause.extra_ns), described(cause)));
            lines.extend(cause.calls.first().map(|named| {
                let (duration, values) = (Duration(named.call.duration_ns), listed(&named.call.values));
                (String::new(), format!("  {} took {duration} with {values}", named.name))
            }));
        }
        if frame.unexplained_ns > 0 {
            lines.push((extra(frame.unexplained_ns), "(not accounted for on the frame's thread)".into()));
        }
        lines.resize(lines.len().max(1), Default::default());
        let mut lead = [
            frame.frame.to_string(),
            self.time_into_run(frame.start_ns),
            Duration(frame.duration_ns).to_string(),
        ];
        lines
            .into_iter()
            .map(|(extra, text)| [&std::mem::take(&mut lead)[..], &[extra, text]].concat())
            .collect()
    }

    /// In a form that `convert --from` takes.
    pub fn time_into_run(&self, time_ns: u64) -> String {
        format!("{:.3}s", (time_ns.saturating_sub(self.report.start_ns) / 1_000_000) as f64 / 1e3)
    }
}

fn rate(fps: f64) -> String {
    if fps < 1000.0 { format!("{fps:.1}") } else { Grouped(fps.round() as u64).to_string() }
}

fn frame_times(out: &mut Formatter, bins: &[Bin]) -> fmt::Result {
    let count = |bins: &[Bin]| bins.iter().map(|bin| bin.split.count()).sum::<u64>();
    let rows: Vec<_> = bins.chunks(bins.len().div_ceil(HISTOGRAM_ROWS).max(1)).collect();
    let tallest = rows.iter().map(|bins| count(bins)).max().unwrap_or(0);
    Table::new(&["From", "To", "Frames"], "", HISTOGRAM_ROWS).write(out, &rows, |bins| {
        let [from, to] = [bins[0].from_ns, bins[bins.len() - 1].to_ns].map(|edge| Duration(edge).to_string());
        let slow = if bins.iter().any(|bin| bin.split.slow > 0) { " slow" } else { "" };
        vec![from, to, Grouped(count(bins)).to_string(), bar(count(bins) as f64, tallest as f64) + slow]
    })
}
