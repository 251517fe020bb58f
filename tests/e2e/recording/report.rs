//! `itt-inject report` for functions.

use itt_tests::{Scratch, Slice, task_options};

use super::batches;

fn total(slices: &[&Slice]) -> u64 {
    slices.iter().map(|slice| slice.dur).sum()
}

#[test]
fn the_figures_agree_with_the_slices() {
    let rules = "domain = 'shop'\n[[task]]\nfunction = ['handle_batch', 'handle_item', 'count_down']";
    let trace = Scratch::new().record(rules, &[&batches(), "100"]);
    let (slices, report) = (trace.slices(), trace.report());
    let (batch_calls, items) = (slices.named("handle_batch"), slices.named("handle_item"));

    let batch = report.function("handle_batch");
    assert_eq!((batch.calls, &*batch.domain), (3, "shop"));
    assert_eq!((batch.total_ns, batch.self_ns), (total(&batch_calls), total(&batch_calls) - total(&items)));

    let mut durations: Vec<_> = items.iter().map(|item| item.dur).collect();
    durations.sort_unstable();
    let near_rank = |rank: usize| durations[rank - 1] * 99 / 100..=durations[rank] * 101 / 100;
    let item = report.function("handle_item");
    assert_eq!((item.calls, item.max_ns), (300, durations[299]));
    assert!(near_rank(150).contains(&item.p50_ns) && near_rank(297).contains(&item.p99_ns), "{item:?}");

    let recursive = report.function("count_down");
    assert_eq!((recursive.calls, recursive.total_ns), (5, slices.named("count_down")[0].dur));
    assert!(report.skipped.is_empty() && report.lost_events == 0 && !report.cut_short);
}

#[test]
fn the_text_report_lists_functions_and_frames() {
    let scratch = Scratch::new();
    scratch.trace_unchanged(&["--task", "handle_item", "--frame", "handle_batch"], &[&batches(), "41"]);
    scratch.tool(&["report", "out.pftrace"]).assert_success().assert_lists(&[
        "handle_item",
        "123",
        "handle_batch",
    ]);
}

#[test]
fn without_a_trace_it_reads_the_newest_in_the_folder() {
    let scratch = Scratch::new();
    scratch.tool(&["report"]).assert_refused(125, &["trace"]);
    for (file, function, age) in
        [("a", "handle_batch", "-2min"), ("b", "count_down", "now"), ("c", "puts", "-1min")]
    {
        let file = format!("{file}.pftrace");
        scratch.tool(&["--task", function, "-o", &file, &batches()]).assert_success();
        scratch.run(&["touch", "-d", age, &file]).assert_success();
    }
    scratch.tool(&["report"]).assert_success().assert_lists(&["count_down"]);
}

#[test]
fn a_missing_or_foreign_file_gets_a_message() {
    let scratch = Scratch::new();
    scratch.write("notes.pftrace", "This is not a trace.\n");
    for file in ["absent.pftrace", "notes.pftrace"] {
        scratch.tool(&["report", file]).assert_refused(125, &[file]);
    }
}

#[test]
fn a_truncated_trace_is_marked_as_cut_short() {
    let scratch = Scratch::new();
    let program = itt_tests::build("processes/worker.c");
    scratch.trace_unchanged(&task_options(["do_work"]), &[&program, "500000"]);
    let whole = scratch.read("out.pftrace");
    scratch.write("cut.pftrace", &whole[..whole.len() * 3 / 4]);
    let report = scratch.open("cut.pftrace").report();
    assert!(report.cut_short && (1..=500_000).contains(&report.calls("do_work")), "{report:#?}");
}
