//! Constructors, plugins, preloads and allocators.

use itt_tests::{Program, Running, Scratch, build, task_options};

use super::verify;

/// A library with the function `work`, which its constructor calls once.
fn plugin(work: &str, flags: &str) -> String {
    Program::new("modules/plugin.c")
        .library(&format!("lib{work}.so"))
        .flags(&format!("-DWORK={work} {flags}"))
        .build()
}

#[test]
fn hooks_precede_even_a_library_that_asks_to_start_first() {
    let (eager, ordinary) = (plugin("eager", "-Wl,-z,initfirst"), plugin("ordinary", ""));
    let host = Program::new("modules/plugin_host.c").link(&eager).link(&ordinary).build();
    let recording = Scratch::new().trace_unchanged(&task_options(["eager", "ordinary"]), &[&host]);
    recording.assert_counts(&[("eager", 1), ("ordinary", 1)]);
}

#[test]
fn different_libraries_take_turns_at_one_address() {
    let (first, second) = (plugin("first", ""), plugin("second", "-DSHIFTED"));
    let argv = [&build("modules/plugin_host.c"), &first, "first", &second, "second", &first, "first"];
    let recording = Scratch::new().trace_unchanged(&task_options(["first", "second"]), &argv);
    recording.assert_counts(&[("first", 8), ("second", 4)]);
}

#[test]
fn the_dependency_of_a_plugin_is_hooked_before_its_constructor() {
    let outer = Program::new("modules/plugin.c").library("libouter.so").link(&plugin("inner", "")).build();
    let argv = [&build("modules/plugin_host.c"), &outer, "inner"];
    Scratch::new().trace_unchanged(&["--task", "inner"], &argv).assert_counts(&[("inner", 4)]);
}

optimised_builds!(a_programs_own_allocator, |toolchain| {
    verify("modules/own_allocator.c", &format!("{toolchain} -fno-builtin"), &[]);
});

#[test]
fn the_users_preload_stays_in_force_and_can_be_hooked() {
    let scratch = Scratch::new();
    let preload = Program::new("modules/preloaded.c").library("libpreloaded.so").build();
    scratch.write("rules.toml", "[[task]]\nfunction = 'geteuid'\nmodule = 'libpreloaded'");
    let script = "echo $LD_PRELOAD; exec id -u";
    let mut command = scratch.tracing_command(&[], &["-r", "rules.toml"], &["sh", "-c", script]);
    let recording = scratch.finish_tracing(Running::start(command.env("LD_PRELOAD", &preload)));
    recording.run.assert_success().assert_prints(&format!("{preload}\n4242\n"));
    assert!(recording.report().calls("geteuid") > 0);
}

#[test]
fn no_page_is_left_writable_and_executable() {
    let maps = Scratch::new().trace(&["--task", "read"], &["cat", "/proc/self/maps"]).run;
    assert!(!maps.assert_success().assert_lists(&["libc.so"]).text().contains(" rwx"), "{maps}");
}
