//! A planted stall comes out as the first cause.

use itt_tests::{Program, Scratch};
use serde_json::{Value, json};

use super::{list, number, record_game, report};

fn first_cause(scratch: &Scratch, options: &[&str], stall: &str) -> Value {
    record_game(scratch, options, &[stall]);
    let frame = &report(scratch, &["--frame", "40"])["frames"][0]["slowest"][0];
    assert!(number(&frame["causes"][0]["extra_ns"]) > number(&frame["extra_ns"]) / 2.0, "{frame:#}");
    frame["causes"][0].clone()
}

#[test]
fn a_hooked_call_is_named_with_its_captured_values() {
    let scratch = Scratch::new();
    let cause = first_cause(&scratch, &[], "sleep");
    assert_eq!(
        (&cause["name"], &cause["calls"][0]["values"]),
        (&json!("load_asset"), &json!({ "path": "castle.map" }))
    );
    scratch
        .tool(&["report"])
        .assert_lists(&["The main cause in the slowest: load_asset", r#"path = "castle.map""#]);
}

#[test]
fn without_samples_a_stall_outside_the_hooks_asks_for_them() {
    let scratch = Scratch::new();
    record_game(&scratch, &[], &["worker"]);
    scratch.tool(&["report"]).assert_lists(&["outside the hooked functions", "--sample"]);
}

#[test]
fn a_function_that_no_rule_names_is_found_whether_it_computes_or_sleeps() {
    for (stall, name, blocked) in [("compute", "rebuild_index", false), ("sleep", "read_from_disk", true)] {
        let cause = first_cause(&Scratch::new(), &["--sample"], stall);
        assert_eq!(
            json!([cause["name"], cause["blocked"], cause["within"]]),
            json!([name, blocked, "load_asset"])
        );
        assert_eq!(cause["calls"][0]["values"]["path"], "castle.map");
    }
}

#[test]
fn a_stall_on_the_thread_that_the_frame_waits_for_is_found() {
    let cause = first_cause(&Scratch::new(), &["--sample"], "worker");
    assert_eq!(
        json!([cause["name"], cause["awaited_by"]]),
        json!(["decompress", "await_worker"]),
        "{cause:#}"
    );
}

#[test]
fn glxgears_shows_its_two_slow_frames_and_blames_the_sleep() {
    let scratch = Scratch::new();
    let preload = Program::new("analysis/stalling_events.c").library("libstalling.so").build();
    scratch.write("gears.toml", "[[frame]]\nboundary = 'glXSwapBuffers'\nslow = '450ms'");
    let options = ["--sample", "--rules", "gears.toml"];
    let wrapper = ["xvfb-run", "--auto-servernum", "env", &format!("LD_PRELOAD={preload}")];
    itt_tests::Outcome::of(&mut scratch.tracing_command(&wrapper, &options, &["glxgears"])).assert_success();
    let frames = &report(&scratch, &[])["frames"][0];
    assert_eq!(frames["count"], 299);
    // A busy machine can add slow frames of its own.
    for number in [98, 198] {
        let frame =
            list(&frames["slowest"]).iter().find(|frame| frame["frame"] == number).expect("the frame");
        let cause = &frame["causes"][0];
        assert_eq!(
            json!([frame["frame_type"], cause["name"], cause["blocked"]]),
            json!(["slow", "XPending", true])
        );
        assert!(cause["detail"].as_str().unwrap().contains("sleep"), "{frame:#}");
    }
}
