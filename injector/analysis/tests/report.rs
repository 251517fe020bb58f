//! Reports and summaries of recordings whose answers are known.

use itt_analysis::{Analysis, Report, Summary};
use itt_trace::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

const MAIN: ThreadKey = ThreadKey(0);
const WORKER: ThreadKey = ThreadKey(1);
const DRAW: Label = Label(0);
const LOAD: Label = Label(1);
const TICK: Label = Label(2);

fn introduce(sink: &mut impl Sink) {
    sink.begin(&RunInfo { command: vec!["./app".into(), "-v".into()], ..RunInfo::default() });
    sink.process(ProcessKey(0), 100, "app");
    sink.thread(MAIN, ProcessKey(0), 100, "main");
    sink.thread(WORKER, ProcessKey(0), 101, "worker");
    for (label, name) in [(DRAW, "draw"), (LOAD, "load"), (TICK, "tick")] {
        sink.label(label, name, "game");
    }
    sink.key(Key(0), "level");
}

fn report(record: impl FnOnce(&mut Analysis)) -> Report {
    let mut analysis = Analysis::default();
    introduce(&mut analysis);
    record(&mut analysis);
    analysis.into_report(Completeness::Whole)
}

fn task(label: Label, start: u64, end: u64) -> Task<'static> {
    Task {
        thread: MAIN,
        label,
        start: Timestamp(start),
        end: Timestamp(end),
        in_children: Nanos(0),
        recursive: false,
        placement: Placement::Thread,
        ending: Ending::Returned,
        slow: false,
        args: &[],
    }
}

fn frame(number: u64, start: u64, end: u64, frame_type: FrameType) -> Frame<'static> {
    let (start, end) = (Timestamp(start), Timestamp(end));
    Frame { thread: MAIN, label: TICK, number, start, end, frame_type, ending: Ending::Returned, args: &[] }
}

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
    let expected = json!({
        "tool_version": "", "command": ["./app", "-v"], "cut_short": false,
        "duration_ns": 120, "processes": 1, "threads": 2,
        "functions": [
            { "name": "load", "domain": "game", "calls": 1, "total_ns": 60, "self_ns": 60, "p50_ns": 60,
              "p99_ns": 60, "max_ns": 60, "slow": 0, "unwound": 1, "unfinished": 0, "tail_calls": 0 },
            { "name": "draw", "domain": "game", "calls": 3, "total_ns": 90, "self_ns": 30, "p50_ns": 70,
              "p99_ns": 80, "max_ns": 80, "slow": 1, "unwound": 0, "unfinished": 0, "tail_calls": 0 },
        ],
        "frames": [{
            "name": "tick", "domain": "game", "count": 2, "slow": 1, "good": 0, "fast": 1, "total_ns": 120,
            "p50_ns": 20, "p99_ns": 100, "max_ns": 100, "unwound": 0, "unfinished": 0,
            "slowest": [
                { "frame": 1, "start_ns": 20, "duration_ns": 100, "causes": [
                    { "name": "load", "domain": "game", "extra_ns": 60 },
                    { "name": "draw", "domain": "game", "extra_ns": 10 },
                ] },
                { "frame": 0, "start_ns": 0, "duration_ns": 20, "causes": [] },
            ],
        }],
        "histograms": [{ "name": "load", "domain": "game", "x": [1, 2], "y": [2, 4] }],
        "counters": [{ "name": "load", "domain": "game", "updates": 3, "min": 2, "max": 8, "last": 5 }],
        "markers": [{ "name": "tick", "domain": "game", "count": 3 }],
        "metadata": [{ "scope": "thread", "tid": 101, "values": { "level": 5 } }],
        "unmatched_ends": [{ "name": "tick", "domain": "game", "count": 2 }],
        "paused": { "count": 1, "total_ns": 2 },
        "stalls": { "count": 1, "total_ns": 1500 },
        "skipped": [{ "function": "f", "module": "app", "reason": "too short" }],
        "untraced": [{ "pid": 7, "program": "su", "reason": "setuid" }],
        "lost_events": 4, "loss_reasons": ["overwritten"],
    });
    assert_eq!(json!(report(small_run)), expected);
}

#[test]
fn the_text_is_aligned() {
    let report = Report { cut_short: true, ..report(small_run) };
    assert_eq!(report.to_string(), include_str!("expected/report.txt"));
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
fn a_trace_of_either_format_gives_the_report_of_the_live_run() {
    for format in [Format::Perfetto, Format::ChromeJson] {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut both = (Writer::new(file.reopen().unwrap(), format), Analysis::default());
        introduce(&mut both);
        small_run(&mut both);
        for call in 0..5000 {
            both.task(&Task { placement: Placement::Hidden, ..task(DRAW, 0, call % 120) });
            if call % 700 == 0 {
                both.0.flush();
            }
        }
        both.0.finish().unwrap();
        let mut replayed = Analysis::default();
        let completeness = read(file.path(), &mut replayed).unwrap();
        assert_eq!(replayed.into_report(completeness), both.1.into_report(Completeness::Whole));
    }
}

#[test]
fn sums_beyond_64_bits_are_exact() {
    let max = Number::from(u64::MAX);
    let report = report(|analysis| analysis.histogram(LOAD, &[(max, max), (max, max)]));
    let json = serde_json::to_string(&report).unwrap();
    assert!(json.contains(r#""x":[18446744073709551615],"y":[36893488147419103230]"#), "{json}");
    assert!(report.to_string().contains("18446744073709551615  36893488147419103230"));
}

#[test]
fn names_cannot_command_the_terminal() {
    let mut both = (Analysis::default(), Summary::default());
    introduce(&mut both);
    both.label(Label(3), "\x1b[2Jname", "\x1b[1mdomain");
    both.task(&task(DRAW, 0, 1));
    both.task(&task(Label(3), 2, 3));
    for text in [both.0.into_report(Completeness::Whole).to_string(), both.1.to_string()] {
        assert!(text.contains(r"\u{1b}[2Jname") && !text.contains('\x1b'), "{text}");
    }
}

/// Frame 7 loads for 5 ms. Other threads, and the main thread between frames, load all the time.
fn causes_with(draws_per_frame: u64, loads_between_frames: u64) -> Vec<(String, u64)> {
    let report = report(|analysis| {
        let mut now = 0;
        let mut run = |analysis: &mut Analysis, label, duration| {
            analysis.task(&task(label, now + 1, now + 1 + duration));
            now += 1 + duration;
            now
        };
        for number in 0..15 {
            (0..loads_between_frames).for_each(|_| _ = run(analysis, LOAD, 100));
            let start = run(analysis, LOAD, 9_000_000);
            run(analysis, LOAD, if number == 7 { 5_000_000 } else { 0 });
            let end = (0..draws_per_frame).fold(0, |_, _| run(analysis, DRAW, 100));
            analysis.task(&Task { thread: WORKER, ..task(DRAW, start + 1, end) });
            analysis.frame(&frame(number, start, end, FrameType::Good));
        }
    });
    let slowest = &report.frames[0].slowest;
    assert_eq!((slowest.len(), slowest[0].frame), (10, 7));
    slowest[0].causes.iter().map(|cause| (cause.name.name.clone(), cause.extra_ns)).collect()
}

#[test]
fn the_cause_of_a_short_frame_is_exact() {
    assert_eq!(causes_with(1000, 3000), [("load".into(), 5_000_000)]);
}

#[test]
fn the_cause_of_a_frame_of_many_calls_is_found() {
    for (draws, loads) in [(10_000, 0), (300_000, 0), (50_000, 50_000)] {
        let (name, extra_ns) = &causes_with(draws, loads)[0];
        assert!(
            name == "load" && extra_ns.abs_diff(5_000_000) < 250_000,
            "{draws}, {loads}: {name} {extra_ns}"
        );
    }
}

fn magnitude() -> impl Strategy<Value = u64> {
    (any::<u64>(), 0..64u32).prop_map(|(bits, shift)| bits >> shift)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn percentiles_are_within_one_percent(mut durations in vec(magnitude(), 1..3000)) {
        let report = report(|analysis| durations.iter().for_each(|&end| analysis.task(&task(DRAW, 0, end))));
        durations.sort_unstable();
        let function = &report.functions[0];
        for (percent, found) in [(50, function.p50_ns), (99, function.p99_ns), (100, function.max_ns)] {
            let exact = durations[(durations.len() * percent).div_ceil(100) - 1];
            prop_assert!(found.abs_diff(exact) <= exact / 100, "p{percent}: {found} for {exact}");
        }
    }

    #[test]
    fn times_in_any_order_are_all_counted(times in vec((magnitude(), magnitude()), 1..6000)) {
        let report = report(|analysis| {
            for (number, &(start, end)) in (0..).zip(&times) {
                analysis.task(&task(DRAW, start, end));
                if number % 100 == 0 {
                    analysis.frame(&frame(number, start, end, FrameType::Good));
                }
            }
        });
        prop_assert_eq!(report.functions[0].calls, times.len() as u64);
        prop_assert!(report.to_string().contains("draw"));
    }
}
