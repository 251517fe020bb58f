//! Real changes and noise.

use itt_analysis::diff::{Comparison, Timings, Verdict};
use itt_trace::*;

use crate::support::*;

/// A frame with one call of `draw` for each duration, made up to 20% longer by chance.
fn timings(seed: u64, count: u64, duration: impl Fn(u64) -> u64) -> Timings {
    let (mut chance, mut now) = (seed, 0);
    let trace = trace(|writer| {
        for number in 0..count {
            chance = chance.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let end = now + duration(number) * (100 + (chance >> 33) % 21) / 100;
            writer.task(&task(DRAW, now, end));
            writer.frame(&frame(number, now, end, FrameType::Good));
            now = end + 1;
        }
    });
    Timings::of(&*trace).unwrap()
}

/// The figures of the frames that are over a limit of 10%.
fn regressions(old: &Timings, new: &Timings) -> Vec<&'static str> {
    let comparison = Comparison::new(old, new);
    let of_frames = comparison.regressions(10.0).filter(|change| change.kind == "frame");
    let mut figures: Vec<_> = of_frames.map(|change| change.figure).collect();
    figures.sort_unstable();
    figures
}

#[test]
fn chance_alone_is_noise() {
    for (seed, count) in (0..60).zip([1, 3, 8, 40, 2000].into_iter().cycle()) {
        let comparison =
            Comparison::new(&timings(seed, count, |_| 5 * MS), &timings(seed + 100, count, |_| 5 * MS));
        assert_eq!(comparison.changes.len(), 5);
        assert!(comparison.regressions(10.0).next().is_none(), "{comparison}");
        assert!(count < 2000 || comparison.changes.iter().all(|change| change.verdict == Verdict::Noise));
    }
}

#[test]
fn a_disturbance_in_a_part_of_the_run_is_noise() {
    let disturbed = timings(2, 2000, |number| if (500..800).contains(&number) { 30 * MS } else { 5 * MS });
    assert_eq!(regressions(&timings(1, 2000, |_| 5 * MS), &disturbed), [""; 0]);
}

#[test]
fn a_steady_change_fails_only_past_the_limit() {
    let old = timings(1, 2000, |_| 100 * MS);
    assert_eq!(regressions(&old, &timings(2, 2000, |_| 115 * MS)), ["mean", "median", "p99"]);
    for (duration, verdict) in [(107 * MS, Verdict::Slower), (50 * MS, Verdict::Faster)] {
        let comparison = Comparison::new(&old, &timings(2, 2000, |_| duration));
        assert!(comparison.changes.iter().all(|change| change.verdict == verdict), "{comparison}");
        assert!(comparison.regressions(10.0).next().is_none());
    }
}

#[test]
fn a_recurring_stutter_shows_in_the_mean_and_the_tail() {
    let stuttering = timings(2, 2000, |number| if number % 30 == 0 { 50 * MS } else { 5 * MS });
    assert_eq!(regressions(&timings(1, 2000, |_| 5 * MS), &stuttering), ["mean", "p99"]);
}

#[test]
fn a_single_call_must_change_by_a_lot() {
    assert_eq!(regressions(&timings(1, 1, |_| 50 * MS), &timings(1, 1, |_| 58 * MS)), [""; 0]);
    assert_eq!(regressions(&timings(1, 1, |_| 50 * MS), &timings(1, 1, |_| 80 * MS)).len(), 3);
    assert_eq!(regressions(&timings(1, 1, |_| 500), &timings(1, 1, |_| 5000)), [""; 0]);
}
