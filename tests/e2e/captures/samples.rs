//! The samples with captures, each with debug information and stripped.

use itt_tests::Scratch;
use serde_json::{Value, json};

use super::assert_args;
use crate::recording::sample::trace_sample;

fn rules_for(program: &str) -> String {
    program
        .strip_suffix("-stripped")
        .map_or(format!("{program}/rules.toml"), |name| format!("{name}/stripped.toml"))
}

cases!(
    blending,
    |program| {
        let slices = trace_sample(&Scratch::new(), program, &rules_for(program), &[]).slices();
        let draws = slices.named("DrawCall_BlendToFramebuffer");
        assert_eq!(draws.len(), 3 * 64);
        assert_args(draws[1], json!({ "PixelPos": [1, 0], "ColorMask": 15, "BlendFunc": "Replace" }));
        assert_args(draws[64 + 8], json!({ "PixelPos": [4, 5], "ColorMask": 7, "BlendFunc": "Additive" }));
        assert_args(draws[191], json!({ "PixelPos": [13, 13], "ColorMask": 3, "BlendFunc": "Multiply" }));
    },
    { with_debug_information: "blend", stripped: "blend-stripped" }
);

cases!(
    worker_load,
    |program| {
        let recording = trace_sample(&Scratch::new(), program, &rules_for(program), &[]);
        // The program prints a heading and then its own sums.
        let numbers: Vec<u64> =
            recording.run.text().split_whitespace().filter_map(|word| word.parse().ok()).collect();
        let column = |index| Value::from_iter(numbers.iter().copied().skip(index).step_by(2));
        let report = recording.report();
        let load = report.histogram("Worker load");
        assert_eq!((&load.x, &load.y, report.calls("run_batch")), (&column(0), &column(1), 20));
    },
    { with_debug_information: "workers", stripped: "workers-stripped" }
);
