//! Choosing functions: lists, globs, modules, aliases, clones, and C++ and Rust names.

use itt_tests::paths::in_tests;
use itt_tests::{Program, Scratch, build, compile::make};

use super::batches;

/// Each selection is the keys of a task rule, with the number of calls that it must record.
#[track_caller]
fn assert_selects(argv: &[&str], selections: &[(&str, usize)]) {
    let names: Vec<_> = (0..selections.len()).map(|number| format!("selection {number}")).collect();
    let named = names.iter().zip(selections);
    let rules: String =
        named.clone().map(|(name, (keys, _))| format!("[[task]]\nname = '{name}'\n{keys}\n")).collect();
    let expected: Vec<_> = named.map(|(name, &(_, calls))| (name.as_str(), calls)).collect();
    Scratch::new().record(&rules, argv).assert_counts(&expected);
}

#[test]
fn lists_globs_and_exclusions() {
    assert_selects(
        &[&batches()],
        &[
            ("function = ['handle_batch', 'count_down']", 8),
            ("function = 'handle_*'\nmodule = 'batches'", 15),
            ("function = 'handle_*'\nmodule = 'batches'\nexclude = '*_item'", 3),
            ("function = ['count_d?wn', 'count_down']", 5),
        ],
    );
}

#[test]
fn a_module_is_a_file_name_a_stem_or_a_glob() {
    let library = Program::new("modules/plugin.c").library("libplugin.so.1").build();
    let twin = Program::new("modules/plugin.c").library("libtwin.so").build();
    let host = build("modules/plugin_host.c");
    assert_selects(
        &[&host, &library, "plugin_work", &twin, "plugin_work", &twin, "plugin_work"],
        &[
            ("function = 'plugin_work'", 12),
            ("function = 'plugin_work'\nmodule = 'libplugin.so.1'", 4),
            ("function = 'plugin_work'\nmodule = 'libplugin'", 4),
            ("function = 'plugin_work'\nmodule = '*twin*'", 8),
        ],
    );
}

#[test]
fn a_name_covers_its_clones() {
    let folder = make(&in_tests("corpus"), "corpus", "clones");
    let selections = [("function = 'scale'", 20), ("function = 'span'", 20)];
    assert_selects(&[&format!("{folder}/clones")], &selections);
}

#[test]
fn aliases_of_one_function_record_one_event() {
    let selections = [("function = ['puts', '_IO_puts']\nmodule = 'libc'", 1)];
    assert_selects(&[&batches()], &selections);
}

#[test]
fn a_glob_leaves_out_cold_parts() {
    assert_selects(&[&build("code/dispatch.c")], &[("function = 'mostly_hot*'", 8)]);
}

cases!(
    cxx,
    |toolchain| assert_selects(
        &[&Program::new("basics/cxx_names.cpp").by(toolchain).build()],
        &[
            ("function = 'shop::Queue::Queue'", 1),
            ("function = 'shop::Queue::push'", 5),
            ("function = 'shop::Queue::push(int)'", 2),
            ("function = 'shop::Queue::push(char const*)'", 3),
            ("function = '_ZN4shop5Queue4pushEi'", 2),
            ("function = '*::peek'\nmodule = 'cxx_names'", 9),
            ("function = 'shop::weigh'", 13),
            ("function = 'shop::*'\nexclude = 'shop::Queue::*'", 13),
        ],
    ),
    { gcc: "gcc", clang_stripped: "clang -O0 -rdynamic -s" }
);

#[test]
fn default_names_have_parameters_only_to_tell_overloads_apart() {
    let rules = "[[task]]\nfunction = ['shop::Queue::push', 'yard::peek']";
    Scratch::new().record(rules, &[&build("basics/cxx_names.cpp")]).assert_counts(&[
        ("shop::Queue::push(int)", 2),
        ("shop::Queue::push(char const*)", 3),
        ("yard::peek", 5),
    ]);
}

#[test]
fn a_name_matches_only_the_whole_qualified_name() {
    let recording = Scratch::new().trace(&["--task", "Queue::push"], &[&build("basics/cxx_names.cpp")]);
    recording.run.assert_success().assert_says(&["Queue::push"]);
    assert!(recording.report().functions.iter().all(|function| function.calls == 0));
}

cases!(
    rust,
    |mangling| assert_selects(
        &[&Program::new("basics/rust_names.rs").flags(mangling).build()],
        &[
            ("function = 'rust_names::shop::Queue::push'", 2),
            ("function = 'rust_names::shop::weigh'", 7),
            ("function = 'rust_names::shop::*'", 9),
        ],
    ),
    { default_mangling: "", v0_mangling: "-C symbol-mangling-version=v0" }
);
