//! Findings in words.

use std::collections::BTreeMap;
use std::fmt;

use super::{Counted, Duration, Grouped, Percent};
use crate::{Cause, Circumstances, FramesReport, Report, Values};

pub fn headline(report: &Report) -> String {
    format!(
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

/// How many frames were slow, and what most of their extra time went to.
pub fn verdict(frames: &FramesReport, has_samples: bool) -> String {
    let all = Counted(frames.count, "frame");
    let count = match frames.split.slow {
        0 => return format!("No slow frame in {all}; the longest took {}.", Duration(frames.max_ns)),
        1 => format!("1 of {all} was slow."),
        slow => format!("{} of {all} were slow.", Grouped(slow)),
    };
    let slow: Vec<_> = frames.slowest.iter().filter(|frame| frame.frame_type == "slow").collect();
    let mut causes = BTreeMap::<&str, (u128, &Cause)>::new();
    for cause in slow.iter().flat_map(|frame| &frame.causes) {
        causes.entry(&cause.name.name).or_insert((0, cause)).0 += u128::from(cause.extra_ns);
    }
    let unexplained_ns: u128 = slow.iter().map(|frame| u128::from(frame.unexplained_ns)).sum();
    let why = match (slow.first(), causes.into_values().max_by_key(|&(extra_ns, _)| extra_ns)) {
        (None, _) => return count,
        (Some(slowest), _) if slowest.extra_ns < slowest.duration_ns / 5 => {
            "A typical frame takes about as long: `--frame-type slow` shows where the time goes.".into()
        }
        (_, Some((extra_ns, cause))) if extra_ns > unexplained_ns / 2 => {
            format!("The main cause in the slowest: {}.", described(cause))
        }
        _ if has_samples => "The samples do not show why.".into(),
        _ => {
            "The extra time lies outside the hooked functions: record with --sample to see where.".to_owned()
        }
    };
    format!("{count} {why}")
}

pub fn described(cause: &Cause) -> String {
    let name = &cause.name.name;
    if cause.detail.is_empty() { name.clone() } else { format!("{name} ({})", cause.detail) }
}

impl fmt::Display for Circumstances {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let state = if self.blocked { "blocked" } else { "running" };
        let parts = [
            match &self.system[..] {
                [] => self.blocked.then(|| state.into()),
                [called, .., leaf] if called != leaf => Some(format!("{state} in {called} → {leaf}")),
                [called, ..] => Some(format!("{state} in {called}")),
            },
            self.within.as_ref().map(|task| format!("within {task}")),
            self.thread
                .as_ref()
                .map(|thread| format!("on thread {} {}", thread.tid, thread.name).trim().into()),
            self.awaited_by.as_ref().map(|waiter| format!("while {waiter} waited")),
        ];
        out.write_str(&Vec::from_iter(parts.into_iter().flatten()).join(", "))
    }
}

pub fn listed(values: &Values) -> String {
    Vec::from_iter(values.iter().map(|(key, value)| format!("{key} = {value}"))).join(", ")
}

pub fn notes(report: &Report) -> Vec<String> {
    let Report { paused, stalls, lost_events, loss_reasons, cut_short, .. } = report;
    let notes = [
        hook_note(report),
        (paused.count > 0).then(|| format!("Recording was paused {paused}.")),
        (stalls.count > 0).then(|| format!("The program waited for itt-inject {stalls}.")),
        (!loss_reasons.is_empty())
            .then(|| format!("Lost {}: {}.", Counted(*lost_events, "event"), loss_reasons.join("; "))),
        cut_short.then(|| "The trace is cut short: these figures cover the run up to the cut.".into()),
    ];
    notes.into_iter().flatten().collect()
}

fn hook_note(report: &Report) -> Option<String> {
    const NAMED: usize = 5;
    let hooks = report.hooks.filter(|hooks| hooks.total_ns > 0)?;
    let cost = format!(
        "The hooks themselves took about {} ({} a call), or {} of the run's length.",
        Duration(hooks.total_ns),
        Duration(hooks.per_call_ns),
        Percent(hooks.total_ns, report.duration_ns),
    );
    let distorted: Vec<_> = report.functions.iter().filter(|function| function.distorted).collect();
    let named = distorted
        .iter()
        .take(NAMED)
        .map(|function| format!("{} ({})", function.name.name, Percent(function.hook_ns, function.total_ns)));
    let more = (distorted.len() > NAMED).then(|| format!("{} more", distorted.len() - NAMED));
    Some(match Vec::from_iter(named.chain(more)).join(", ") {
        names if names.is_empty() => cost,
        names => format!(
            "{cost} Warning: their overhead distorts the times of {names}. Hook longer functions, or use --sample."
        ),
    })
}
