//! The programs of `tests/corpus`: the same output, the same exit, and every call in the trace exactly once.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::process::ExitStatusExt;

use itt_tests::Scratch;
use itt_tests::compile::make;
use itt_tests::paths::in_tests;
use serde::Deserialize;

/// `cases.toml` explains the keys.
#[derive(Deserialize)]
struct Case {
    name: String,
    command: Vec<String>,
    exit: Option<i32>,
    signal: Option<i32>,
    stdout: String,
    #[serde(default)]
    calls: BTreeMap<String, usize>,
    #[serde(default)]
    min_calls: BTreeMap<String, usize>,
    #[serde(default)]
    may_refuse: Vec<String>,
}

fn all_cases() -> Vec<Case> {
    #[derive(Deserialize)]
    struct File {
        case: Vec<Case>,
    }
    let text = fs::read_to_string(in_tests("corpus/cases.toml")).expect("read cases.toml");
    toml::from_str::<File>(&text).expect("parse cases.toml").case
}

impl Case {
    fn rules(&self) -> String {
        let rule = |key: &String| {
            let (module, function) = key.split_once('!').unwrap_or((&self.command[0], key));
            format!("[[task]]\nname = '{key}'\nmodule = '{module}'\nfunction = '{function}'\n")
        };
        self.calls.keys().chain(self.min_calls.keys()).map(rule).collect()
    }
}

fn run_case(name: &str) {
    let case = all_cases().into_iter().find(|case| case.name == name).expect("a case of this name");
    let folder = make(&in_tests("corpus"), "corpus", &case.command[0]);
    let program = format!("{folder}/{}", case.command[0]);
    let argv: Vec<_> = [&program].into_iter().chain(&case.command[1..]).map(String::as_str).collect();
    let recording = Scratch::new().trace_rules(&case.rules(), &argv);
    let run = &recording.run;
    assert_eq!((run.status.code(), run.status.signal()), (case.exit, case.signal), "{run}");
    run.assert_prints(&case.stdout);

    let counts = recording.counts();
    let exact = case.calls.iter().map(|(key, &calls)| (key, calls..=calls));
    for (key, expected) in exact.chain(case.min_calls.iter().map(|(key, &calls)| (key, calls..=usize::MAX))) {
        if counts.of(key) == 0 && case.may_refuse.contains(key) {
            run.assert_says(&[key]);
            assert!(recording.report().refused(key), "{key} is missing from `skipped`");
        } else {
            assert!(expected.contains(&counts.of(key)), "{key}: expected {expected:?} in {counts:?}\n{run}");
        }
    }
}

macro_rules! corpus {
    ($($name:ident)+) => {
        $(#[test]
        fn $name() {
            run_case(stringify!($name));
        })+

        #[test]
        fn every_case_has_a_test() {
            assert_eq!(Vec::from_iter(all_cases().into_iter().map(|case| case.name)), [$(stringify!($name)),+]);
        }
    };
}

corpus! {
    cxx_exceptions cxx_static_runtime rust_panic longjmp_frames thread_cancel backtrace_depth dlopen_origin
    dlsym_next signal_timer signal_altstack fibers fiber_migrate deep_recursion tail_calls fork_tree
    vfork_child spawn_exec daemon_close_fds exit_mid_call abort_mid_call many_threads tiny_stacks
    tls_destructors lib_constructor plugin_reload libc_hot abi_values abi_avx ipa_ra short_functions
    loop_into_prologue cold_into_prologue prologue_forms aliases_icf clones non_pie static_exe static_pie
    musl_dynamic
}
