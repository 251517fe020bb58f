//! Durations in consecutive parts of a run.
//!
//! Neighbouring calls share their luck with the scheduler and the caches, so a million calls are not a
//! million pieces of evidence. How much the parts differ from each other shows the noise.

use itt_trace::{Distribution, Nanos, TaskStats};

/// A long series has between half this many parts and this many.
const MAX_PARTS: usize = 16;

#[derive(Clone, Copy)]
pub enum Figure {
    Median,
    Mean,
    P99,
}

impl Figure {
    pub fn name(self) -> &'static str {
        match self {
            Figure::Median => "median",
            Figure::Mean => "mean",
            Figure::P99 => "p99",
        }
    }
}

#[derive(Default)]
pub struct Series {
    parts: Vec<Part>,
    /// A part is full at two to this power.
    doublings: u32,
}

#[derive(Default)]
struct Part {
    durations: Distribution,
    total_ns: u64,
}

/// One figure of a series.
pub struct Estimate {
    pub count: u64,
    pub whole: u64,
    /// The same figure for each part, rising. There is at least one.
    pub parts: Vec<u64>,
}

impl Estimate {
    /// From 0 for the least to 4 for the greatest.
    pub fn quartile(&self, quartile: usize) -> u64 {
        self.parts[((self.parts.len() - 1) * quartile + 2) / 4]
    }
}

impl Series {
    #[inline]
    pub fn add(&mut self, duration: Nanos) {
        let part = self.open_part();
        part.durations.add(duration);
        part.total_ns = part.total_ns.saturating_add(duration.0);
    }

    pub fn add_sum(&mut self, stats: &TaskStats) {
        if stats.calls() > 0 {
            self.open_part().merge(&stats.durations, stats.total_ns);
        }
    }

    #[inline]
    fn open_part(&mut self) -> &mut Part {
        if self.parts.last().is_none_or(|part| part.durations.count() >> self.doublings > 0) {
            self.start_part();
        }
        let last = self.parts.len() - 1;
        &mut self.parts[last]
    }

    #[cold]
    fn start_part(&mut self) {
        if self.parts.len() == MAX_PARTS {
            self.parts = self.parts.chunks(2).map(Part::sum).collect();
            self.doublings = (self.doublings + 1).min(u64::BITS - 1);
        }
        self.parts.push(Part::default());
    }

    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    pub fn estimate(&self, figure: Figure) -> Estimate {
        let whole = Part::sum(&self.parts);
        let mut parts: Vec<_> = self.parts.iter().map(|part| part.figure(figure)).collect();
        parts.sort_unstable();
        Estimate { count: whole.durations.count(), whole: whole.figure(figure), parts }
    }
}

impl Part {
    fn merge(&mut self, durations: &Distribution, total_ns: u64) {
        self.durations.merge(durations);
        self.total_ns = self.total_ns.saturating_add(total_ns);
    }

    fn sum(parts: &[Part]) -> Part {
        let mut sum = Part::default();
        parts.iter().for_each(|part| sum.merge(&part.durations, part.total_ns));
        sum
    }

    fn figure(&self, figure: Figure) -> u64 {
        match figure {
            Figure::Median => self.durations.percentile(50).0,
            Figure::Mean => self.total_ns / self.durations.count().max(1),
            Figure::P99 => self.durations.percentile(99).0,
        }
    }
}
