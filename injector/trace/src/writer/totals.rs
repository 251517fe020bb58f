//! What the writer sums up in memory instead of writing event by event.

use rustc_hash::FxHashMap;

use crate::record::Record;
use crate::{Histogram, Label, Number, TaskStats};

/// Histograms are written early rather than hold more buckets than this.
const MAX_BUCKETS: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Totals {
    hidden_tasks: FxHashMap<Label, TaskStats>,
    histograms: FxHashMap<Label, Histogram>,
    buckets: usize,
    unmatched_ends: FxHashMap<Label, u64>,
}

impl Totals {
    pub fn hidden_tasks(&mut self, label: Label) -> &mut TaskStats {
        self.hidden_tasks.entry(label).or_default()
    }

    pub fn add_histogram(&mut self, label: Label, points: &[(Number, Number)]) {
        let histogram = self.histograms.entry(label).or_default();
        let before = histogram.bucket_count();
        histogram.add(points);
        self.buckets += histogram.bucket_count() - before;
    }

    pub fn add_unmatched_ends(&mut self, label: Label, count: u64) {
        let total = self.unmatched_ends.entry(label).or_default();
        *total = total.saturating_add(count);
    }

    pub fn is_full(&self) -> bool {
        self.buckets > MAX_BUCKETS
    }

    pub fn into_records(self) -> impl Iterator<Item = Record<'static>> {
        let hidden = self.hidden_tasks.into_iter().map(|(label, stats)| Record::HiddenTasks { label, stats });
        let histograms = (self.histograms.into_iter())
            .map(|(label, sums)| Record::Histogram { label, points: sums.into_points().into() });
        let ends =
            self.unmatched_ends.into_iter().map(|(label, count)| Record::UnmatchedEnds { label, count });
        hidden.chain(histograms).chain(ends)
    }
}
