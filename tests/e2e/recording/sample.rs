//! The Mandelbrot sample with its rules files.

use std::collections::BTreeSet;

use itt_tests::compile::make;
use itt_tests::paths::in_tests;
use itt_tests::{Recording, Scratch, Slices};

const LINES: usize = 720;
const PAINTERS: usize = 4;

/// Builds a sample and traces it with a rules file under `samples/`, which must cause no warning.
pub fn trace_sample(scratch: &Scratch, program: &str, rules: &str, arguments: &[&str]) -> Recording {
    let samples = in_tests("../samples");
    let program = format!("{}/{program}", make(&samples, "samples", program));
    let options = ["--quiet", "--strict", "--rules", &format!("{samples}/{rules}")];
    let recording = scratch.trace(&options, &[&[program.as_str()], arguments].concat());
    recording.run.assert_success().assert_silent();
    recording
}

fn trace_mandelbrot(rules: &str) -> Slices {
    let scratch = Scratch::new();
    let recording = trace_sample(&scratch, "mandelbrot", &format!("mandelbrot/{rules}"), &["picture.ppm"]);
    assert!(scratch.read("picture.ppm").starts_with(b"P6"));
    let slices = recording.slices();
    for step in ["GenScanLine", "GenColors", "CopyBufferToVideo"] {
        assert_eq!(slices.count(step), LINES, "{step}");
    }
    slices
}

#[test]
fn a_frame_for_each_call_of_paint_line() {
    let slices = trace_mandelbrot("frames.toml");
    assert_eq!(slices.count("PaintLine"), 24);
    let threads =
        BTreeSet::from_iter(slices.named("GenScanLine").iter().filter_map(|line| line.thread.clone()));
    assert_eq!(threads, (0..PAINTERS).map(|number| format!("painter-{number}")).collect());
}

#[test]
fn a_frame_for_each_turn_of_its_loop() {
    assert_eq!(trace_mandelbrot("lines.toml").count("Scan line"), LINES);
}
