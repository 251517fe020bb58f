//! The Mandelbrot sample with its rules files.

use std::collections::BTreeSet;

use itt_tests::compile::make;
use itt_tests::paths::in_tests;
use itt_tests::{Scratch, Slices};

const LINES: usize = 720;
const PAINTERS: usize = 4;

fn trace_mandelbrot(rules: &str) -> Slices {
    let (scratch, samples) = (Scratch::new(), in_tests("../samples"));
    let program = format!("{}/mandelbrot", make(&samples, "samples", "mandelbrot"));
    let rules = format!("{samples}/mandelbrot/{rules}");
    let recording = scratch.trace(&["--quiet", "--strict", "--rules", &rules], &[&program, "picture.ppm"]);
    recording.run.assert_success().assert_silent();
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
