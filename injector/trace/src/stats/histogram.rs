//! The sum of a histogram's submissions.

use rustc_hash::FxHashMap;

use crate::Number;

#[derive(Clone, Debug, Default)]
pub struct Histogram(FxHashMap<Number, Number>);

impl Histogram {
    /// Adds `y` at `x` for each `(x, y)`.
    #[inline]
    pub fn add(&mut self, points: &[(Number, Number)]) {
        for (x, y) in points {
            match self.0.get_mut(x) {
                Some(sum) => *sum += *y,
                None => _ = self.0.insert(*x, *y),
            }
        }
    }

    pub(crate) fn bucket_count(&self) -> usize {
        self.0.len()
    }

    /// The sums, by rising `x`.
    pub fn into_points(self) -> Vec<(Number, Number)> {
        let mut points: Vec<_> = self.0.into_iter().collect();
        points.sort_unstable();
        points
    }
}
