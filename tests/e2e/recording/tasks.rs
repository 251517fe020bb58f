//! Counts, nesting, durations and threads of tasks.

use std::collections::BTreeSet;

use itt_tests::{Program, Scratch, build, ledger, task_options};

use super::batches;

all_builds!(durations_agree_with_the_programs_clock, |toolchain| {
    ledger::verify(&[&Program::new("basics/timed_threads.c").by(toolchain).build()]);
});

#[test]
fn calls_nest_and_static_functions_count() {
    let options = task_options(["handle_batch", "handle_item", "count_down"]);
    let slices = Scratch::new().trace_unchanged(&options, &[&batches()]).slices();
    let parents = |name| -> Vec<_> {
        slices
            .named(name)
            .iter()
            .map(|slice| slices.parent(slice).map(|parent| parent.name.as_str()))
            .collect()
    };
    assert_eq!(parents("handle_batch"), [None; 3]);
    assert_eq!(parents("handle_item"), [Some("handle_batch"); 12]);
    assert_eq!(parents("count_down"), [&[None][..], &[Some("count_down"); 4]].concat());
}

#[test]
fn a_tail_call_nests_in_its_caller() {
    let options = task_options(["ends_in_jump", "ends_in_pointer_jump", "tail_target"]);
    let slices = Scratch::new().trace_unchanged(&options, &[&build("basics/flood.c"), "1", "1"]).slices();
    let callers: Vec<_> =
        slices.named("tail_target").iter().filter_map(|slice| Some(&slices.parent(slice)?.name)).collect();
    assert_eq!(callers, ["ends_in_jump", "ends_in_pointer_jump"]);
}

#[test]
fn threads_and_processes_have_their_real_names() {
    let recording =
        Scratch::new().trace_unchanged(&["--task", "chain_top"], &[&build("basics/timed_threads.c")]);
    let slices = recording.slices();
    for name in ["red", "green", "blue"] {
        let calls: Vec<_> = slices.iter().filter(|slice| slice.thread.as_deref() == Some(name)).collect();
        assert_eq!(calls.len(), 6, "{name} in {slices:#?}");
        assert_eq!(BTreeSet::from_iter(calls.iter().map(|call| call.tid)).len(), 1);
        assert!(calls[0].process.as_ref().is_some_and(|process| process.contains("timed_threads")));
    }
}

#[test]
fn slices_carry_the_real_process_and_thread_id() {
    let recording = Scratch::new().trace(&["--task", "exit"], &["bash", "-c", "echo $$"]);
    let pid = recording.run.assert_success().text().trim().parse().ok();
    let slices = recording.slices();
    assert_eq!((slices.only("exit").pid, slices.only("exit").tid), (pid, pid));
}

#[test]
fn a_flood_from_four_threads_loses_nothing() {
    let recording = ledger::verify(&[&build("basics/flood.c"), "4", "500000"]);
    assert_eq!(recording.report().lost_events, 0);
}

#[test]
fn a_call_takes_at_most_twelve_bytes() {
    let scratch = Scratch::new();
    let recording =
        scratch.trace_unchanged(&["--task", "ends_in_ret"], &[&build("basics/flood.c"), "1", "200000"]);
    recording.assert_counts(&[("ends_in_ret", 200_000)]);
    let size = scratch.read("out.pftrace").len();
    assert!(size <= 12 * 200_000, "{size} bytes");
}

#[test]
fn the_domain_is_the_rules_own_or_the_files_or_its_stem() {
    let scratch = Scratch::new();
    scratch.write("kitchen.toml", "[[task]]\nfunction = 'handle_batch'");
    scratch.write(
        "other.toml",
        "domain = 'shop'
         [[task]]
         function = 'handle_item'
         name = 'One item'
         [[task]]
         function = 'count_down'
         domain = 'clock'",
    );
    let slices = scratch.trace_unchanged(&["-r", "kitchen.toml", "-r", "other.toml"], &[&batches()]).slices();
    let found = BTreeSet::from_iter(slices.iter().map(|slice| (&*slice.name, slice.category.as_deref())));
    let expected =
        [("handle_batch", Some("kitchen")), ("One item", Some("shop")), ("count_down", Some("clock"))];
    assert_eq!(found, expected.into());
}

#[test]
fn two_rules_on_one_function_both_apply() {
    let rules = "[[task]]
                 function = 'handle_batch'
                 name = 'first'
                 [[task]]
                 function = 'handle_batch'
                 name = 'second'
                 [[frame]]
                 function = 'handle_batch'
                 name = 'third'";
    Scratch::new().record(rules, &[&batches()]).assert_counts(&[("first", 3), ("second", 3), ("third", 3)]);
}
