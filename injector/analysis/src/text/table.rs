//! Columns of figures, followed by one of text. With the text last, a name of any width breaks nothing.

use std::fmt;

use super::{Duration, Grouped, printable};

const MAX_TEXT_CHARS: usize = 160;
const BAR_CHARS: f64 = 40.0;

pub struct Table {
    headings: Vec<String>,
    max_rows: usize,
}

impl Table {
    pub fn new(figures: &[&str], text: &str, max_rows: usize) -> Table {
        Table { headings: figures.iter().chain([&text]).map(|&heading| heading.into()).collect(), max_rows }
    }

    /// Writes a blank line and a row of `cells` for each of the first items, or nothing if there are none.
    pub fn write<T>(
        self,
        out: &mut fmt::Formatter,
        items: &[T],
        cells: impl Fn(&T) -> Vec<String>,
    ) -> fmt::Result {
        if items.is_empty() {
            return Ok(());
        }
        let mut widths = vec![0; self.headings.len()];
        let rows: Vec<_> =
            [self.headings].into_iter().chain(items.iter().take(self.max_rows).map(cells)).collect();
        for row in &rows {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = cell.chars().count().max(*width);
            }
        }
        writeln!(out)?;
        for (text, figures) in rows.iter().filter_map(|row| row.split_last()) {
            let mut line: String =
                figures.iter().zip(&widths).map(|(cell, &width)| format!("  {cell:>width$}")).collect();
            let shown = &text[..text.char_indices().nth(MAX_TEXT_CHARS).map_or(text.len(), |(at, _)| at)];
            line += &format!("  {}{}", printable(shown), if shown.len() < text.len() { "…" } else { "" });
            writeln!(out, "{}", line.trim_end())?;
        }
        match items.len().saturating_sub(self.max_rows) {
            0 => Ok(()),
            more => writeln!(out, "  … and {} more", Grouped(more as u64)),
        }
    }
}

pub fn row(counts: &[u64], times: &[u64], text: String) -> Vec<String> {
    let counts = counts.iter().map(|&count| Grouped(count).to_string());
    counts.chain(times.iter().map(|&ns| Duration(ns).to_string())).chain([text]).collect()
}

pub fn bar(value: f64, tallest: f64) -> String {
    "█".repeat((value / tallest * BAR_CHARS).ceil().clamp(0.0, BAR_CHARS) as usize)
}
