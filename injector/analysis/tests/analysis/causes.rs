//! What is blamed for a slow frame.

use itt_analysis::{ExplainedFrame, Options};
use itt_trace::*;
use serde_json::json;

use crate::support::*;

/// Frames 0 to 14 start 100 ms apart and take 10 ms, but frame 7 takes 40 ms more. `record` gets the start
/// and end of each.
fn stalled_frame(mut record: impl FnMut(&mut Writer, u64, u64)) -> ExplainedFrame {
    let report = report(|writer| {
        for number in 0..15 {
            let (start, length) = (number * 100 * MS, if number == 7 { 50 * MS } else { 10 * MS });
            record(writer, start, start + length);
            writer.frame(&frame(number, start, start + length, FrameType::Good));
        }
    });
    let slowest = &report.frames[0].slowest;
    assert_eq!((slowest.len(), slowest[0].frame, slowest[0].extra_ns), (10, 7, 40 * MS));
    assert!(slowest[1..].iter().all(|frame| frame.causes.is_empty()), "{slowest:#?}");
    slowest[0].clone()
}

fn causes(frame: &ExplainedFrame) -> Vec<(&str, u64, &str)> {
    frame.causes.iter().map(|cause| (&*cause.name.name, cause.extra_ns, &*cause.detail)).collect()
}

#[test]
fn a_task_is_blamed_exactly_among_any_number_of_calls() {
    for draws in [1, 3000, 20_000] {
        let frame = stalled_frame(|writer, start, end| {
            (0..draws)
                .for_each(|call| writer.task(&task(DRAW, start + call * 100 + 2, start + call * 100 + 52)));
            let args = &[Arg::new(Key(0), Value::Unsigned(start / MS))];
            writer.task(&Task { args, in_children: Nanos(draws * 50), ..task(LOAD, start + 1, end - 1) });
            writer.task(&task(DRAW, end + 1, start + 99 * MS));
        });
        assert_eq!(causes(&frame), [("load", 40 * MS, "")]);
        assert_eq!(frame.causes[0].typical_ns, 10 * MS - 2 - draws * 50);
        assert_eq!(json!(frame.causes[0].calls[0].call.values), json!({ "level": 700 }));
    }
}

#[test]
fn a_task_around_all_frames_is_blamed_for_its_part() {
    let frame = stalled_frame(|writer, start, end| {
        (0..1000).for_each(|call| writer.task(&task(DRAW, start + call * 100 + 2, start + call * 100 + 52)));
        if start == 1400 * MS {
            writer.task(&task(LOAD, 0, end));
        }
    });
    assert_eq!(causes(&frame), [("load", 40 * MS, "")]);
}

#[test]
fn time_outside_all_tasks_is_not_accounted_for() {
    let frame = stalled_frame(|writer, start, _| writer.task(&task(DRAW, start, start + MS)));
    assert_eq!((causes(&frame), frame.unexplained_ns), (vec![], 40 * MS));
}

#[test]
fn a_sampled_function_takes_the_blame_from_the_task_around_it() {
    for (stall, expected) in [
        ("main load unzip", ("unzip", 40 * MS, "within load")),
        (
            "main load unzip usleep nanosleep",
            ("unzip", 40 * MS, "blocked in usleep → nanosleep, within load"),
        ),
        ("main load usleep", ("load", 40 * MS, "blocked in usleep")),
    ] {
        let frame = stalled_frame(|writer, start, end| {
            sample(writer, MAIN, start, start + 10 * MS, "main load");
            sample(writer, MAIN, start + 10 * MS, end, stall);
            writer.task(&Task { args: &[Arg::new(Key(0), Value::Bool(true))], ..task(LOAD, start, end) });
        });
        assert_eq!((causes(&frame), frame.unexplained_ns), (vec![expected], 0));
        assert_eq!(frame.causes[0].calls[0].name, "load");
    }
}

#[test]
fn the_thread_that_was_awaited_is_blamed() {
    let frame = stalled_frame(|writer, start, end| {
        sample(writer, MAIN, start, end, "main join pthread_cond_wait");
        sample(writer, WORKER, start, end - 2 * MS, "main unzip");
        sample(writer, WORKER, end - 2 * MS, end, "main pthread_cond_wait");
    });
    assert_eq!(causes(&frame), [("unzip", 40 * MS, "on thread 101 worker, while join waited")]);
}

#[test]
fn tasks_of_other_threads_are_blamed_without_samples() {
    let frame = stalled_frame(|writer, start, end| {
        writer.task(&Task { thread: WORKER, ..task(LOAD, start, end - 5 * MS) });
    });
    assert_eq!(causes(&frame), [("load", 40 * MS, "on thread 101 worker")]);
}

#[test]
fn a_thread_that_merely_goes_on_or_idles_is_not_blamed() {
    for elsewhere in ["main unzip", "main join pthread_cond_wait", "main usleep"] {
        let frame = stalled_frame(|writer, start, end| {
            sample(writer, MAIN, start, end, "main draw usleep");
            sample(writer, WORKER, start, start + 2 * MS, "main unzip");
            sample(writer, WORKER, start + 2 * MS, end, elsewhere);
        });
        assert_eq!(causes(&frame), [("draw", 40 * MS, "blocked in usleep")], "{elsewhere}");
    }
}

#[test]
fn the_frames_of_a_type_are_summed_into_a_call_tree() {
    let options = Options { frame_type: Some(FrameType::Slow), ..Options::default() };
    let report = report_with(options, |writer| {
        for (number, frame_type) in (0..9).zip(FrameType::ALL.into_iter().cycle()) {
            let start = number * 1000;
            writer.task(&task(DRAW, start + 10, start + 40));
            writer.task(&Task { in_children: Nanos(30), ..task(LOAD, start + 5, start + 105 + number) });
            writer.task(&Task { thread: WORKER, ..task(DRAW, start + 150, start + 900) });
            writer.frame(&frame(number, start, start + 200, frame_type));
        }
    });
    let breakdown = report.frames[0].breakdown.as_ref().unwrap();
    let stacks = breakdown
        .tasks
        .stacks
        .iter()
        .map(|branch| (branch.depth, &*branch.spent.name, branch.spent.total_ns, branch.spent.self_ns));
    let expected =
        [(0, "load", 309, 219), (1, "draw", 90, 90), (0, "(other threads)", 150, 0), (1, "draw", 150, 150)];
    assert_eq!((breakdown.frames, Vec::from_iter(stacks)), (3, expected.to_vec()));
    assert_eq!(Vec::from_iter(report.frames[0].slowest.iter().map(|frame| frame.frame)), [0, 3, 6]);
}
