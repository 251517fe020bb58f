//! Reports and summaries of recordings whose answers are known.

use itt_analysis::{Options, Summary, Thresholds, analyse, outline};
use itt_trace::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::support::*;

/// A little of everything.
fn small_run(sink: &mut impl Sink) {
    sink.task(&task(DRAW, 0, 10));
    sink.frame(&frame(0, 0, 20, FrameType::Fast));
    sink.task(&Task { ending: Ending::Unwound, ..task(LOAD, 30, 90) });
    sink.task(&Task { recursive: true, in_children: Nanos(60), ..task(DRAW, 25, 95) });
    sink.task(&Task { slow: true, in_children: Nanos(70), ..task(DRAW, 20, 100) });
    sink.frame(&frame(1, 20, 120, FrameType::Slow));
    sink.histogram(LOAD, &[(2u64.into(), 1u64.into()), (1u64.into(), 2u64.into())]);
    sink.histogram(LOAD, &[(Number::Real(2.0), 3u64.into())]);
    for (time, value) in [(9, 5u64), (7, 8), (8, 2)] {
        let time = Timestamp(time);
        sink.counter(&Counter { process: ProcessKey(0), label: LOAD, time, value: value.into() });
        let args = &[Arg::new(Key(0), Value::Unsigned(value))];
        sink.metadata(&Marker { scope: Scope::Thread(WORKER), label: LOAD, time, args });
        sink.marker(&Marker { scope: Scope::Global, label: TICK, time, args });
        sink.gap(&Gap::Refused { function: "f".into(), module: "app".into(), reason: "too short".into() });
    }
    sink.unmatched_ends(TICK, 2);
    sink.paused(Timestamp(1), Timestamp(3));
    sink.stall(MAIN, Timestamp(0), Timestamp(1500));
    sink.gap(&Gap::Untraced { pid: 7, program: "su".into(), reason: "setuid".into() });
    sink.gap(&Gap::Lost { events: 4, reason: "overwritten".into() });
}

#[test]
fn the_json_has_the_documented_shape() {
    let expected: serde_json::Value = serde_json::from_str(include_str!("expected/report.json")).unwrap();
    assert_eq!(json!(report(small_run)), expected);
}

#[test]
fn the_text_is_aligned() {
    assert_eq!(report(small_run).to_string(), include_str!("expected/report.txt"));
}

#[test]
fn the_summary_is_short() {
    let mut summary = Summary::default();
    introduce(&mut summary);
    assert_eq!(summary.to_string(), "Recorded no calls on 2 threads.\n");
    small_run(&mut summary);
    assert_eq!(summary.to_string(), include_str!("expected/summary.txt"));
}

#[test]
fn both_formats_give_the_same_report() {
    let [perfetto, chrome] = [Format::Perfetto, Format::ChromeJson].map(|format| {
        let trace = trace_as(format, |writer| {
            small_run(writer);
            sample(writer, MAIN, 0, 3 * MS, "main load usleep");
            for call in 0..5000 {
                writer.task(&Task { placement: Placement::Hidden, ..task(DRAW, 0, call % 120) });
                if call % 700 == 0 {
                    writer.flush();
                }
            }
        });
        analyse(&*trace, &Options { stacks: true, ..Options::default() }).unwrap()
    });
    assert_eq!((perfetto.functions[0].calls, perfetto.sampled[0].total_ns), (5003, 3 * MS));
    assert_eq!(perfetto, chrome);
}

#[test]
fn sums_beyond_64_bits_are_exact() {
    let max = Number::from(u64::MAX);
    let report = report(|writer| writer.histogram(LOAD, &[(max, max), (max, max)]));
    let json = serde_json::to_string(&report).unwrap();
    assert!(json.contains(r#""x":[18446744073709551615],"y":[36893488147419103230]"#), "{json}");
    assert!(report.to_string().contains("18446744073709551615  36893488147419103230"));
}

#[test]
fn names_cannot_command_the_terminal() {
    fn record(sink: &mut impl Sink) {
        let args = &[Arg::new(Key(0), Value::Text("\x1b[3J\u{9b}".as_bytes()))];
        sink.label(Label(3), "\x1b[2Jname", "\x1b[1mdomain");
        for (number, start, end) in [(0, 0, 1), (1, 2, 900)] {
            sink.task(&Task { args, ..task(Label(3), start, end) });
            sink.frame(&Frame { label: Label(3), args, ..frame(number, start, end, FrameType::Slow) });
        }
        sink.task(&task(DRAW, 901, 902));
    }
    let mut summary = Summary::default();
    introduce(&mut summary);
    record(&mut summary);
    let options = Options { stacks: true, group_by: Some("level".into()), ..Options::default() };
    let drilled = Options { frame: Some(1), ..Options::default() };
    for text in [
        report_with(options, record).to_string(),
        report_with(drilled, record).to_string(),
        summary.to_string(),
    ] {
        assert!(text.contains(r"\u{1b}[2Jname") && !text.contains(['\x1b', '\u{9b}']), "{text}");
    }
}

#[test]
fn one_new_threshold_leaves_the_other_as_recorded() {
    let split = |slow: Option<u64>, fast: Option<u64>| {
        let thresholds = Thresholds { slow: slow.map(Nanos), fast: fast.map(Nanos) };
        let report = report_with(Options { thresholds, ..Options::default() }, |writer| {
            for (number, frame_type) in (0..).zip(FrameType::ALL) {
                writer.frame(&frame(number, 100 * number, 90 * number + 30, frame_type));
            }
        });
        let split = report.frames[0].split;
        [split.slow, split.good, split.fast]
    };
    // The frames take 30, 20 and 10 ns.
    assert_eq!(split(Some(30), None), [0, 2, 1]);
    assert_eq!(split(Some(5), None), [3, 0, 0]);
    assert_eq!(split(None, Some(21)), [1, 0, 2]);
    assert_eq!(split(None, Some(10)), [1, 2, 0]);
}

#[test]
fn the_hooks_of_many_short_calls_distort_their_caller() {
    let report = report(|writer| {
        (0..30_000).for_each(|call| writer.task(&task(TICK, call * 100, call * 100 + 90)));
        (0..50_000).for_each(|call| writer.task(&task(DRAW, 4 * MS + call * 10 + 1, 4 * MS + call * 10 + 6)));
        writer.task(&Task { in_children: Nanos(250_000), ..task(LOAD, 4 * MS, 4 * MS + 500_000) });
    });
    let function = |name| report.functions.iter().find(|function| function.name.name == name).unwrap();
    assert_eq!(["tick", "draw", "load"].map(|name| function(name).distorted), [false, true, true]);
    assert!((93_000..=100_002).contains(&function("load").hook_ns), "{}", function("load").hook_ns);
    assert!(
        report.notes[0].contains("320 µs") && report.notes[0].contains("draw (40%)"),
        "{:?}",
        report.notes
    );
}

#[test]
fn values_past_the_limit_share_a_group() {
    let report = report_with(Options { group_by: Some("level".into()), ..Options::default() }, |writer| {
        for call in 0..50_000 {
            let args = &[Arg::new(Key(0), Value::Unsigned(call % 25_000))];
            writer.task(&Task { args, ..task(DRAW, call * 10, call * 10 + 5) });
        }
    });
    assert_eq!((&report.groups[0].value, report.groups[0].calls), (&json!(null), 10_000));
    assert!(report.groups.len() == 20_001 && report.groups[1..].iter().all(|group| group.calls == 2));
}

#[test]
fn a_timeline_too_large_for_a_viewer_gets_advice() {
    fn record(sink: &mut impl Sink, placement: Placement) {
        (0..5_000_000).for_each(|call| sink.task(&Task { placement, ..task(LOAD, call * 9, call * 9 + 5) }));
        sink.task(&task(DRAW, 50 * MS, 51 * MS));
    }
    for (placement, is_large) in [(Placement::Thread, true), (Placement::Hidden, false)] {
        let mut summary = Summary::default();
        introduce(&mut summary);
        record(&mut summary, placement);
        let note =
            outline(&*trace(|writer| record(writer, placement))).unwrap().size_note.unwrap_or_default();
        for text in [note, summary.to_string()] {
            assert_eq!(text.contains("`load`") && text.contains("min_duration"), is_large, "{text}");
        }
    }
}

fn magnitude() -> impl Strategy<Value = u64> {
    (any::<u64>(), 0..64u32).prop_map(|(bits, shift)| bits >> shift)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn percentiles_are_within_one_percent(mut durations in vec(magnitude(), 1..3000)) {
        let report = report(|writer| durations.iter().for_each(|&end| writer.task(&task(DRAW, 0, end))));
        durations.sort_unstable();
        let function = &report.functions[0];
        for (percent, found) in [(50, function.p50_ns), (99, function.p99_ns), (100, function.max_ns)] {
            let exact = durations[(durations.len() * percent).div_ceil(100) - 1];
            prop_assert!(found.abs_diff(exact) <= exact / 100, "p{percent}: {found} for {exact}");
        }
    }

    #[test]
    fn times_in_any_order_are_all_counted(times in vec((magnitude(), magnitude()), 1..6000)) {
        let report = report_with(Options { stacks: true, ..Options::default() }, |writer| {
            for (number, &(start, end)) in (0..).zip(&times) {
                writer.task(&task(DRAW, start, end));
                if number % 100 == 0 {
                    writer.frame(&frame(number, start, end, FrameType::Good));
                }
            }
        });
        prop_assert_eq!(report.functions[0].calls, times.len() as u64);
        prop_assert!(report.to_string().contains("draw"));
    }
}
