//! The trace file: its name, its mode and its formats.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use itt_tests::{Scratch, build};
use serde_json::Value;

use super::batches;

fn mode(scratch: &Scratch, file: &str) -> u32 {
    fs::metadata(scratch.path(file)).expect("a trace").permissions().mode() & 0o7777
}

#[test]
fn the_default_name_has_the_program_and_the_time_and_replaces_nothing() {
    let (scratch, program) = (Scratch::new(), batches());
    for _ in 0..4 {
        scratch.tool(&["--task", "handle_batch", &program]).assert_success();
    }
    let files = scratch.list("");
    assert_eq!(files.len(), 4, "{files:?}");
    for file in files {
        let time = file.strip_prefix("batches-").and_then(|rest| rest.strip_suffix(".pftrace"));
        assert!(time.is_some_and(|time| time.starts_with("20") && time.contains('-')), "{file}");
        assert_eq!(mode(&scratch, &file), 0o600);
        assert_eq!(scratch.open(&file).report().calls("handle_batch"), 3);
    }
}

#[test]
fn a_named_output_is_replaced_and_private() {
    let scratch = Scratch::new();
    scratch.write("out.pftrace", vec![0xff; 1 << 20]);
    scratch.trace_unchanged(&["--task", "handle_batch"], &[&batches()]).assert_counts(&[("handle_batch", 3)]);
    assert_eq!(mode(&scratch, "out.pftrace"), 0o600);
    assert_eq!(scratch.list(""), ["out.pftrace"]);
}

#[test]
fn a_program_that_changes_folder_does_not_move_the_trace() {
    let recording =
        Scratch::new().trace_unchanged(&["--task", "handle_batch"], &["env", "-C", "/", &batches()]);
    assert_eq!(recording.report().calls("handle_batch"), 3);
}

#[test]
fn chrome_json_holds_tasks_threads_and_overlapping_frames() {
    let scratch = Scratch::new();
    let program = build("basics/timed_threads.c");
    let options = ["--task", "chain_by_*", "--frame", "chain_top", "-o", "out.json", &program];
    scratch.tool(&options).assert_success();
    serde_json::from_slice::<Value>(&scratch.read("out.json")).expect("well-formed JSON");
    assert_eq!(mode(&scratch, "out.json"), 0o600);

    let slices = scratch.open("out.json").slices();
    assert_eq!((slices.count("chain_top"), slices.count("chain_by_jump")), (18, 18));
    assert!(slices.named("chain_top").iter().filter(|frame| frame.dur >= 20_000_000).count() >= 3);
    for call in slices.named("chain_by_pointer") {
        assert_eq!(slices.parent(call).map(|parent| &*parent.name), Some("chain_by_jump"));
        assert!(matches!(call.thread.as_deref(), Some("red" | "green" | "blue")), "{call:?}");
    }
}
