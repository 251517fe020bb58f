//! Call trees as text.

use std::fmt::{self, Formatter};

use super::report::OTHER_ROWS;
use super::table::row;
use super::{Percent, Table};
use crate::{Breakdown, CallTree};

const STACK_ROWS: usize = 100;
const MAX_INDENT: usize = 40;

impl Breakdown {
    fn trees(&self) -> [(&str, &CallTree); 2] {
        [("Hooked", &self.tasks), ("Sampled", &self.samples)]
    }

    pub(super) fn write_functions(&self, out: &mut Formatter) -> fmt::Result {
        self.trees().into_iter().try_for_each(|(kind, tree)| {
            let busy = &tree.functions[..tree.functions.partition_point(|spent| spent.self_ns > 0)];
            let heading = format!("{kind} functions in {}", self.title);
            Table::new(&["Total", "Self", "Self a frame"], &heading, OTHER_ROWS).write(out, busy, |spent| {
                row(
                    &[],
                    &[spent.total_ns, spent.self_ns, spent.self_ns / self.frames.max(1)],
                    spent.name.clone(),
                )
            })
        })
    }

    pub(super) fn write_stacks(&self, out: &mut Formatter) -> fmt::Result {
        self.trees().into_iter().try_for_each(|(kind, tree)| {
            // A branch is never larger than its parent, so this leaves a tree.
            let mut totals: Vec<_> = tree.stacks.iter().map(|branch| branch.spent.total_ns).collect();
            totals.sort_unstable_by(|a, b| b.cmp(a));
            let least = totals.get(STACK_ROWS - 1).copied().unwrap_or(0);
            let largest: Vec<_> =
                tree.stacks.iter().filter(|branch| branch.spent.total_ns >= least).collect();
            let heading = format!("{kind} call stacks in {}", self.title);
            Table::new(&["Share", "Total", "Self"], &heading, STACK_ROWS).write(out, &largest, |branch| {
                let name = "  ".repeat(branch.depth.min(MAX_INDENT)) + &branch.spent.name;
                let share = Percent(branch.spent.total_ns, tree.total_ns).to_string();
                [vec![share], row(&[], &[branch.spent.total_ns, branch.spent.self_ns], name)].concat()
            })
        })
    }
}
