//! Every kind of frame.
//!
//! The game loop calls `begin_scene`, `draw_scene`, `end_scene` and `present` twelve times.

use itt_tests::ledger::Ledger;
use itt_tests::{Scratch, Slice, Slices, Trace, build};
use serde_json::Value;

/// Records one frame rule, named `Frame`, beside a task for every step of the game loop.
fn record_game(frame_keys: &str) -> Trace {
    let rules = format!(
        "domain = 'game'
         [[task]]
         function = ['*_scene', 'present', '*_image']
         module = 'game_loop'
         [[frame]]
         name = 'Frame'
         {frame_keys}"
    );
    Scratch::new().record(&rules, &[&build("basics/game_loop.c")])
}

/// Two rules on one function may each read the clock, so only the order of events is certain.
#[track_caller]
fn assert_spans(frame: &Slice, inside: &Slice, earlier: &Slice, later: &Slice) {
    assert!(
        earlier.ts < frame.ts && frame.ts <= inside.ts,
        "{frame:?} starts outside {earlier:?}..{inside:?}"
    );
    assert!(
        inside.end() <= frame.end() && frame.end() < later.end(),
        "{frame:?} ends outside {inside:?}..{later:?}"
    );
}

#[track_caller]
fn assert_classified(slices: &Slices, fast_ns: u64, slow_ns: u64) {
    for frame in slices.named("Frame") {
        let expected = match frame.dur {
            duration if duration > slow_ns => "slow",
            duration if duration < fast_ns => "fast",
            _ => "good",
        };
        assert_eq!(frame.arg("frame_type"), expected, "{frame:?}");
    }
}

#[test]
fn each_call_of_a_function_is_a_numbered_frame_under_its_domain() {
    let slices = record_game("function = 'draw_scene'").slices();
    let frames = slices.named("Frame");
    assert_eq!(frames.len(), 12);
    let first = frames[0].arg("frame").as_u64().expect("a frame number");
    assert_eq!(slices.args("Frame", "frame"), Value::from_iter(first..first + 12));
    for (turn, frame) in frames.iter().enumerate() {
        assert_eq!(frame.track_group.as_deref(), Some("game"));
        assert!(slices.named("begin_scene")[turn].end() <= frame.ts);
        assert!(frame.end() <= slices.named("end_scene")[turn + 1].ts);
        assert!(frame.dur >= [500_000, 12_000_000, 30_000_000][turn % 3]);
    }
    assert_classified(&slices, 10_000_000, 25_000_000);
}

#[test]
fn thresholds_are_times_or_frame_rates() {
    let slices = record_game("function = 'draw_scene'\nslow = '200fps'\nfast = '0.1ms'").slices();
    assert_eq!(slices.count("Frame"), 12);
    assert_classified(&slices, 100_000, 5_000_000);
}

#[test]
fn a_boundary_makes_one_frame_fewer_than_its_calls() {
    let slices = record_game("boundary = 'present'").slices();
    let (frames, presents) = (slices.named("Frame"), slices.named("present"));
    assert_eq!(frames.len(), 11);
    assert!(frames.windows(2).all(|pair| pair[0].end().abs_diff(pair[1].ts) < 10), "gaps in {frames:#?}");
    for (turn, frame) in frames.iter().enumerate() {
        // `present` sleeps for 200 µs, and the frame turns over when it returns.
        assert!(frame.ts >= presents[turn].ts + 190_000);
        assert!(frame.ts <= slices.named("begin_scene")[turn + 1].ts);
        assert!(frame.end() >= presents[turn + 1].ts + 190_000);
    }
}

#[test]
fn a_frame_runs_from_the_entry_of_begin_to_the_return_of_end() {
    let slices = record_game("begin = 'begin_scene'\nend = 'end_scene'").slices();
    let (frames, ends) = (slices.named("Frame"), slices.named("end_scene"));
    assert_eq!(frames.len(), 12, "an end with no open frame is ignored");
    for (turn, frame) in frames.iter().enumerate() {
        let draw = slices.named("draw_scene")[turn];
        assert_spans(frame, draw, ends[turn], slices.named("present")[turn]);
        assert!(frame.ts + 190_000 <= draw.ts && draw.end() + 190_000 <= frame.end());
    }
}

#[test]
fn frames_pair_across_threads_on_request() {
    let slices = record_game("begin = 'acquire_image'\nend = 'release_image'\npair = 'process'").slices();
    let frames = slices.named("Frame");
    assert_eq!(frames.len(), 3, "a begin during an open frame is ignored");
    for (number, frame) in frames.iter().enumerate() {
        assert_eq!(frame.ending(), "returned");
        assert!(frame.ts < slices.named("acquire_image")[2 * number + 1].ts);
        assert!(frame.end() > slices.named("release_image")[number].ts);
    }
}

#[test]
fn frames_pair_within_a_thread_by_default() {
    let slices = record_game("begin = 'acquire_image'\nend = 'release_image'").slices();
    assert_eq!(slices.count("release_image"), 3);
    assert!(slices.named("Frame").iter().all(|frame| frame.ending() == "unfinished"), "{slices:#?}");
}

#[test]
fn overlapping_frames_keep_their_own_durations() {
    let scratch = Scratch::new();
    let recording = scratch.trace(&["--frame", "render"], &[&build("basics/overlapping_frames.c")]);
    recording.run.assert_success();
    Ledger::take(&scratch).assert_matches(&recording);
}

#[test]
fn frames_have_a_frame_time_counter() {
    let [samples] =
        record_game("function = 'draw_scene'").query(["select count(*) count from counter where value > 0"]);
    assert!(samples[0]["count"].as_u64() >= Some(12), "{samples}");
}

#[test]
fn the_report_agrees_with_the_frames_in_the_trace() {
    let trace = record_game("function = 'draw_scene'");
    let (slices, report) = (trace.slices(), trace.report());
    let mut frames = slices.named("Frame");
    frames.sort_by_key(|frame| std::cmp::Reverse(frame.dur));
    let of_type = |kind: &str| frames.iter().filter(|frame| frame.arg("frame_type") == kind).count();

    let [summary] = &report.frames[..] else { panic!("{report:#?}") };
    assert_eq!((&*summary.name, &*summary.domain, summary.count), ("Frame", "game", 12));
    assert_eq!([summary.slow, summary.good, summary.fast], ["slow", "good", "fast"].map(of_type));
    assert!((frames[6].dur * 99 / 100..=frames[5].dur * 101 / 100).contains(&summary.p50_ns));
    assert!((frames[1].dur * 99 / 100..=frames[0].dur * 101 / 100).contains(&summary.p99_ns));
    let listed: Vec<_> =
        summary.slowest.iter().map(|slow| (Value::from(slow.frame), slow.duration_ns)).collect();
    assert_eq!(listed, Vec::from_iter(frames[..10].iter().map(|frame| (frame.arg("frame"), frame.dur))));
}
