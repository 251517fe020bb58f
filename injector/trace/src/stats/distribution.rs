//! Durations in logarithmic buckets, for percentiles within 1%.

use serde::{Deserialize, Serialize};

use crate::Nanos;

/// With 64 buckets to each power of two, a bucket's middle is within 0.8% of all that it holds.
const PRECISION_BITS: u32 = 6;
const LAST_BUCKET: u16 = bucket_of(u64::MAX);
/// Up to this many values, listing their buckets takes less memory than counting in every bucket.
const MAX_LISTED: usize = 1024;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Distribution {
    count: u64,
    min: u64,
    max: u64,
    /// The bucket of each value, until `counts` takes over.
    listed: Vec<u16>,
    first_bucket: u16,
    /// The number of values in each bucket from `first_bucket` on.
    counts: Vec<u64>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Stored {
    min: u64,
    max: u64,
    buckets: Vec<(u16, u64)>,
}

#[inline]
const fn bucket_of(value: u64) -> u16 {
    let shift = (value | 1 << PRECISION_BITS).ilog2() - PRECISION_BITS;
    ((shift << PRECISION_BITS) as u64 + (value >> shift)) as u16
}

fn middle_of(bucket: u16) -> u64 {
    let shift = (bucket >> PRECISION_BITS).saturating_sub(1);
    (u64::from(bucket - (shift << PRECISION_BITS)) << shift) + (1 << shift) / 2
}

impl Default for Distribution {
    fn default() -> Self {
        Self { count: 0, min: u64::MAX, max: 0, listed: Vec::new(), first_bucket: 0, counts: Vec::new() }
    }
}

impl Distribution {
    #[inline]
    pub fn add(&mut self, duration: Nanos) {
        self.min = self.min.min(duration.0);
        self.max = self.max.max(duration.0);
        self.add_to_bucket(bucket_of(duration.0), 1);
    }

    #[inline]
    fn add_to_bucket(&mut self, bucket: u16, count: u64) {
        self.count = self.count.saturating_add(count);
        match self.counts.get_mut(usize::from(bucket.wrapping_sub(self.first_bucket))) {
            Some(counted) => *counted = counted.saturating_add(count),
            None => self.add_to_new_bucket(bucket, count),
        }
    }

    #[inline(never)]
    fn add_to_new_bucket(&mut self, bucket: u16, count: u64) {
        if self.counts.is_empty() && count <= (MAX_LISTED - self.listed.len()) as u64 {
            self.listed.extend(std::iter::repeat_n(bucket, count as usize));
            return;
        }
        let mut buckets = self.buckets();
        buckets.push((bucket, count));
        let first = buckets.iter().fold(bucket, |first, &(other, _)| first.min(other));
        let last = buckets.iter().fold(bucket, |last, &(other, _)| last.max(other));
        self.listed = Vec::new();
        self.first_bucket = first;
        self.counts = vec![0; usize::from(last - first) + 1];
        for (bucket, count) in buckets {
            let counted = &mut self.counts[usize::from(bucket - first)];
            *counted = counted.saturating_add(count);
        }
    }

    /// The buckets that hold anything, in order, with their counts.
    fn buckets(&self) -> Vec<(u16, u64)> {
        let mut listed = self.listed.clone();
        listed.sort_unstable();
        let listed = listed.chunk_by(u16::eq).map(|same| (same[0], same.len() as u64));
        let counted = (self.first_bucket..).zip(self.counts.iter().copied());
        listed.chain(counted.filter(|&(_, count)| count > 0)).collect()
    }

    pub fn merge(&mut self, other: &Distribution) {
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
        for (bucket, count) in other.buckets() {
            self.add_to_bucket(bucket, count);
        }
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn max(&self) -> Nanos {
        Nanos(self.max)
    }

    /// The smallest value that `percent` of all values do not exceed.
    pub fn percentile(&self, percent: u8) -> Nanos {
        self.per_mille(u16::from(percent) * 10)
    }

    /// As [`percentile`](Self::percentile), in tenths of a percent.
    pub fn per_mille(&self, per_mille: u16) -> Nanos {
        self.ranked((u128::from(self.count) * u128::from(per_mille)).div_ceil(1000) as u64)
    }

    /// The mean of the `count` largest values.
    pub fn mean_of_largest(&self, count: u64) -> Nanos {
        if count <= 1 {
            return self.max();
        }
        let (mut wanted, mut sum) = (count, 0);
        for (bucket, held) in self.buckets().into_iter().rev() {
            let taken = held.min(wanted);
            sum += u128::from(taken) * u128::from(self.value_of(bucket).0);
            wanted -= taken;
        }
        Nanos((sum / u128::from((count - wanted).max(1))) as u64)
    }

    fn value_of(&self, bucket: u16) -> Nanos {
        Nanos(middle_of(bucket).max(self.min).min(self.max))
    }

    /// The value at `rank`, counting the smallest as 1.
    pub fn ranked(&self, rank: u64) -> Nanos {
        let mut seen = 0u64;
        let bucket = self.buckets().into_iter().find(|&(_, count)| {
            seen = seen.saturating_add(count);
            seen >= rank
        });
        match bucket {
            Some((bucket, _)) if rank < self.count => self.value_of(bucket),
            _ => self.max(),
        }
    }

    fn stored(&self) -> Stored {
        Stored { min: self.min, max: self.max, buckets: self.buckets() }
    }
}

impl PartialEq for Distribution {
    fn eq(&self, other: &Self) -> bool {
        self.stored() == other.stored()
    }
}

impl From<Distribution> for Stored {
    fn from(distribution: Distribution) -> Stored {
        distribution.stored()
    }
}

impl From<Stored> for Distribution {
    fn from(stored: Stored) -> Distribution {
        let mut distribution = Distribution { min: stored.min, max: stored.max, ..Distribution::default() };
        for (bucket, count) in stored.buckets {
            distribution.add_to_bucket(bucket.min(LAST_BUCKET), count);
        }
        distribution
    }
}
