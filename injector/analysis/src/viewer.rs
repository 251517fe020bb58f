//! Whether a viewer can be expected to load a trace.

use crate::text::{Counted, Grouped};

/// Perfetto's trace processor needs a gigabyte for this many, and a browser gives a page two or so.
const CALLS_PER_GIGABYTE: u64 = 5_000_000;

/// What to tell the user if the timeline is too large, given the number of calls of each name on it.
pub fn size_note<'a>(calls: impl Iterator<Item = (&'a str, u64)> + Clone) -> Option<String> {
    let total = calls.clone().map(|(_, calls)| calls).sum::<u64>();
    let (busiest, most) = calls.max_by_key(|&(_, calls)| calls).filter(|_| total > CALLS_PER_GIGABYTE)?;
    Some(format!(
        "This trace may be too large for a viewer, which needs about {:.1} GB for its {}. The busiest rule is \
         that for `{busiest}`, with {}: give it `min_duration`, `every` or `when`, or cut out a window with \
         `itt-inject convert --from TIME --to TIME`.",
        total as f64 / CALLS_PER_GIGABYTE as f64,
        Counted(total, "call"),
        Grouped(most),
    ))
}
