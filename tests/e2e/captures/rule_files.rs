//! Rules files as people write them, mistakes included.

use itt_tests::{Outcome, Program, Scratch, build};

use super::{record_service, with_debug_info};

fn reject(scratch: &Scratch, rules: &str) -> Outcome {
    let run = scratch.trace_rules(rules, &[&with_debug_info("captures/values.c")]).run;
    run.assert_refused(125, &[]);
    run
}

#[test]
fn a_mistake_is_shown_with_its_place_and_the_nearest_key() {
    let run = reject(&Scratch::new(), "[[task]]\nfunction = 'divide'\nmin_duratoin = '1ms'");
    run.assert_says(&["rules.toml:3", "min_duratoin = '1ms'", "^^^", "min_duration"]);
}

#[test]
fn all_mistakes_in_captures_come_at_once_with_the_nearest_names() {
    let rules = "[[task]]
                 function = 'take_widget'
                 capture.a = 'widget->cornr.x'
                 capture.b = 'sampels[0]'
                 when = 'count->x'";
    reject(&Scratch::new(), rules).assert_says(&["corner", "samples", "count->x", "rules.toml:3"]);
}

#[test]
fn a_number_without_a_unit_shows_the_choices() {
    reject(&Scratch::new(), "[[frame]]\nfunction = 'divide'\nslow = 25").assert_says(&["ms", "fps"]);
}

#[test]
fn a_mistake_for_a_late_library_skips_only_that_rule() {
    let plugin = Program::new("modules/plugin.c").library("libplugin.so").flags("-g").build();
    let rules = "[[task]]
                 function = 'plugin_work'
                 name = 'wrong'
                 capture.value = 'valeu'
                 [[task]]
                 function = 'plugin_work'
                 name = 'right'";
    let recording =
        Scratch::new().trace_rules(rules, &[&build("modules/plugin_host.c"), &plugin, "plugin_work"]);
    recording.run.assert_success().assert_prints("done\n").assert_says(&["valeu", "rules.toml:4"]);
    recording.assert_counts(&[("wrong", 0), ("right", 4)]);
}

#[test]
fn files_as_editors_save_them() {
    let lines = [
        "\u{feff}[task]",
        "function = ' submit_job '",
        "slow = '50µs'",
        "[frame]",
        "function = ['set_depth']",
        "slow = '16.6 ms'",
        "fast = '120 FPS'",
    ];
    record_service(&lines.join("\r\n")).assert_counts(&[("submit_job", 4), ("set_depth", 3)]);
}

#[test]
fn an_include_is_relative_to_its_file_and_counts_once() {
    let scratch = Scratch::new();
    scratch.run(&["mkdir", "more"]).assert_success();
    scratch.write("more/outer.toml", "include = 'inner.toml'\n[[task]]\nfunction = 'handle_batch'");
    scratch.write("more/inner.toml", "[[task]]\nfunction = 'count_down'");
    let trace =
        scratch.record("include = ['more/outer.toml', 'more/inner.toml']", &[&build("basics/batches.c")]);
    trace.assert_counts(&[("handle_batch", 3), ("count_down", 5)]);
}

#[test]
fn a_missing_or_cyclic_include_is_refused() {
    let scratch = Scratch::new();
    reject(&scratch, "include = 'other.toml'").assert_says(&["other.toml"]);
    scratch.write("other.toml", "include = 'rules.toml'");
    reject(&scratch, "include = 'other.toml'").assert_says(&["other.toml", "include"]);
}

#[test]
fn endless_files_and_bottomless_expressions_are_refused() {
    let scratch = Scratch::new();
    reject(&scratch, "include = '/dev/zero'").assert_says(&["/dev/zero"]);
    for expression in [format!("{}1{}", "(".repeat(50_000), ")".repeat(50_000)), "1+".repeat(50_000) + "1"] {
        reject(&scratch, &format!("[[task]]\nfunction = 'divide'\nwhen = '{expression}'"))
            .assert_says(&["rules.toml:3"]);
    }
}
