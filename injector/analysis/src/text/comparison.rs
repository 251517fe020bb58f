//! A comparison of two traces as text.

use std::fmt::{self, Formatter};

use super::report::OTHER_ROWS;
use super::{Counted, Duration, Grouped, Table, printable};
use crate::diff::{Change, Comparison, Verdict};

const CHANGE_ROWS: usize = 40;

/// Whole lines, each ending in a newline.
impl fmt::Display for Comparison {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let count = |verdict| self.changes.iter().filter(|change| change.verdict == verdict).count();
        match (self.changes.first(), count(Verdict::Slower), count(Verdict::Faster)) {
            (None, ..) => writeln!(out, "The traces have no function or frame in common.")?,
            (_, 0, 0) => writeln!(out, "Nothing changed by more than noise.")?,
            (Some(first), slower, faster) => writeln!(
                out,
                "Of {}, {slower} got slower and {faster} faster. Foremost: {}.",
                Counted(self.changes.len() as u64, "figure"),
                printable(&first.to_string()),
            )?,
        }
        let table =
            Table::new(&["Old count", "New count", "Old", "New", "Change", "Verdict"], "", CHANGE_ROWS);
        table.write(out, &self.changes, |change| {
            vec![
                Grouped(change.old_count).to_string(),
                Grouped(change.new_count).to_string(),
                Duration(change.old_ns).to_string(),
                Duration(change.new_ns).to_string(),
                format!("{:+.1}%", change.percent),
                change.verdict.to_string(),
                format!("{} {}, {}", change.kind, change.name.name, change.figure),
            ]
        })?;
        [("Only in the old trace", &self.removed), ("Only in the new trace", &self.added)]
            .into_iter()
            .try_for_each(|(heading, names)| {
                Table::new(&[], heading, OTHER_ROWS)
                    .write(out, names, |name| vec![format!("{}: {}", name.domain, name.name)])
            })
    }
}

impl fmt::Display for Change {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let (old, new) = (Duration(self.old_ns), Duration(self.new_ns));
        let Change { figure, kind, percent, .. } = self;
        write!(out, "the {figure} of {kind} {} went from {old} to {new} ({percent:+.1}%)", self.name.name)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str(match self {
            Verdict::Slower => "slower",
            Verdict::Faster => "faster",
            Verdict::Noise => "noise",
        })
    }
}
