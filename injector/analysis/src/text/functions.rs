//! The functions of a report as text.

use std::cmp::Reverse;
use std::fmt::{self, Formatter};

use super::report::{OTHER_ROWS, ReportText};
use super::sentences::listed;
use super::table::row;
use super::{Duration, Grouped, Percent, Table};
use crate::FunctionReport;

const FUNCTION_ROWS: usize = 30;
const CALL_ROWS: usize = 10;
const BLOCKED_ROWS: usize = 5;

impl ReportText<'_> {
    pub fn functions(&self, out: &mut Formatter) -> fmt::Result {
        let table = Table::new(&["Calls", "Total", "Self", "p50", "p99", "Max"], "Function", FUNCTION_ROWS);
        table.write(out, &self.report.functions, |function| {
            let times =
                [function.total_ns, function.self_ns, function.p50_ns, function.p99_ns, function.max_ns];
            row(&[function.calls], &times, self.name(&function.name) + &remarks(function))
        })?;
        self.slowest_calls(out)?;
        self.sampled(out)
    }

    /// Each function gets a share of the rows, or the outermost would fill them all.
    fn slowest_calls(&self, out: &mut Formatter) -> fmt::Result {
        let functions = &self.report.functions;
        let each = (CALL_ROWS / functions.len().max(1)).max(2);
        let mut calls = Vec::from_iter(
            functions
                .iter()
                .flat_map(|function| function.slowest.iter().take(each).map(move |call| (function, call))),
        );
        calls.sort_by_key(|(_, call)| Reverse(call.duration_ns));
        calls.truncate(CALL_ROWS);
        Table::new(&["Time", "At", "Thread"], "Slowest calls", CALL_ROWS).write(
            out,
            &calls,
            |(function, call)| {
                let text = format!("{}  {}", self.name(&function.name), listed(&call.values));
                vec![
                    Duration(call.duration_ns).to_string(),
                    self.time_into_run(call.start_ns),
                    call.tid.to_string(),
                    text,
                ]
            },
        )
    }

    /// The functions that ran most, then those that were blocked most.
    fn sampled(&self, out: &mut Formatter) -> fmt::Result {
        let mut rest: Vec<_> = self.report.sampled.iter().collect();
        let ran = rest.partition_point(|function| function.running_ns > 0);
        let mut shown: Vec<_> = rest.drain(..ran.min(OTHER_ROWS)).collect();
        rest.sort_by_key(|function| Reverse(function.blocked_ns));
        shown.extend(rest.iter().take(BLOCKED_ROWS).filter(|function| function.blocked_ns > 0));
        Table::new(&["Running", "Blocked", "Total"], "Sampled function", usize::MAX).write(
            out,
            &shown,
            |function| {
                let times = [function.running_ns, function.blocked_ns, function.total_ns];
                row(&[], &times, format!("{}  ({})", function.name, function.module))
            },
        )
    }

    pub fn groups(&self, out: &mut Formatter) -> fmt::Result {
        let Some(first) = self.report.groups.first() else { return Ok(()) };
        let table =
            Table::new(&["Calls", "Total", "p50", "p99", "Max"], &format!("By {}", first.key), FUNCTION_ROWS);
        table.write(out, &self.report.groups, |group| {
            let value = if group.value.is_null() { "(other values)".into() } else { group.value.to_string() };
            let times = [group.total_ns, group.p50_ns, group.p99_ns, group.max_ns];
            row(&[group.calls], &times, format!("{}  {value}", self.name(&group.name)))
        })
    }
}

fn remarks(function: &FunctionReport) -> String {
    let kinds = [
        (function.slow, "slow"),
        (function.unwound, "unwound"),
        (function.unfinished, "unfinished"),
        (function.tail_calls, "ended at a tail call"),
    ];
    let found = kinds.iter().filter(|(count, _)| *count > 0);
    let found = found.map(|&(count, kind)| format!("{} {kind}", Grouped(count)));
    let hooks =
        function.distorted.then(|| format!("{} is hooks", Percent(function.hook_ns, function.total_ns)));
    let found: Vec<_> = found.chain(hooks).collect();
    if found.is_empty() { String::new() } else { format!("  ({})", found.join(", ")) }
}
