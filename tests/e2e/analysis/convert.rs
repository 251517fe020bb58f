//! `itt-inject convert`.

use std::os::unix::fs::PermissionsExt;

use itt_tests::{Outcome, Scratch};

use super::{list, number, record_game, report};

fn convert(scratch: &Scratch, arguments: &[&str]) -> Outcome {
    scratch.tool(&[&["convert", "out.pftrace", "-o"], arguments].concat())
}

fn converted(scratch: &Scratch, name: &str) -> String {
    convert(scratch, &[name]).assert_success();
    assert_eq!(std::fs::metadata(scratch.path(name)).unwrap().permissions().mode() & 0o777, 0o600);
    String::from_utf8(scratch.read(name)).unwrap()
}

#[test]
fn every_format_holds_every_call() {
    let scratch = Scratch::new();
    record_game(&scratch, &[], &["none", "1"]);
    converted(&scratch, "chrome.json");
    scratch.open("chrome.json").assert_counts(&[("render", 60), ("draw", 180), ("load_asset", 60)]);
    scratch.tool(&["report", "chrome.json"]).assert_prints(&scratch.tool(&["report", "out.pftrace"]).text());

    let table = converted(&scratch, "calls.csv");
    let rows = |start: &str| table.lines().filter(|row| row.starts_with(start)).count();
    assert_eq!([rows("kind,name,"), rows("task,draw,graphics,"), rows("frame,render,game,")], [1, 180, 60]);
    assert!(table.contains("args.path") && table.contains(",castle.map"), "{table}");

    let stacks = converted(&scratch, "stacks.folded");
    for function in list(&report(&scratch, &[])["functions"]) {
        let line = format!("{} {}\n", function["name"].as_str().unwrap(), function["self_ns"]);
        assert!(stacks.contains(&line), "no {line} in {stacks}");
    }
}

#[test]
fn a_window_holds_the_slices_that_touch_it() {
    let scratch = Scratch::new();
    let whole = record_game(&scratch, &[], &["none"]).slices();
    let origin = number(&report(&scratch, &[])["start_ns"]) as u64;
    let (from, to) = (whole.named("render")[20].ts + 1000, whole.named("render")[30].ts + 1000);
    let [from_text, to_text] = [from, to].map(|time| format!("{}ns", time - origin));
    convert(&scratch, &["part.pftrace", "--from", &from_text, "--to", &to_text]).assert_success();
    let part = scratch.open("part.pftrace").slices();
    let touching = whole.iter().filter(|slice| slice.ts < to && slice.end() > from);
    let identity = |slice: &itt_tests::Slice| (slice.name.clone(), slice.ts, slice.dur, slice.args.clone());
    assert_eq!(Vec::from_iter(part.iter().map(identity)), Vec::from_iter(touching.map(identity)));
    assert_eq!(part.count("render"), 11);
}

#[test]
fn a_mistake_leaves_all_files_as_they_were() {
    let scratch = Scratch::new();
    record_game(&scratch, &[], &["none", "1"]);
    scratch.write("kept.csv", "kept");
    let (files, trace) = (scratch.list(""), scratch.read("out.pftrace"));
    convert(&scratch, &["out.txt"]).assert_refused(125, &[".csv", ".folded"]);
    convert(&scratch, &["./out.pftrace"]).assert_refused(125, &["overwrite"]);
    scratch.tool(&["report", "--html", "out.pftrace"]).assert_refused(125, &["overwrite"]);
    convert(&scratch, &["absent/new.csv"]).assert_refused(125, &["absent/new.csv"]);
    convert(&scratch, &["new.csv", "--from", "2s", "--to", "1s"]).assert_refused(125, &["later"]);
    convert(&scratch, &["kept.csv", "--from", "1h"]).assert_refused(125, &["past the end"]);
    assert_eq!(
        (scratch.list(""), scratch.read("out.pftrace"), scratch.read("kept.csv")),
        (files, trace, b"kept".into())
    );
}

#[test]
fn a_full_disk_is_an_error() {
    let scratch = Scratch::new();
    record_game(&scratch, &[], &["none", "1"]);
    for name in ["full.csv", "full.json", "full.folded"] {
        std::os::unix::fs::symlink("/dev/full", scratch.path(name)).unwrap();
        convert(&scratch, &[name]).assert_refused(125, &[name, "no space"]);
    }
}
