//! What a program and its children inherit is the same with and without the tool.

use itt_tests::{Running, Scratch};

/// Compares a command's output when it is started directly and as a traced shell's child, after `setup`.
fn assert_inherits_the_same(setup: &str, argv: &[&str]) {
    let scratch = Scratch::new();
    let script = format!("{setup} exec \"$@\"");
    let prepared = ["sh", "-c", &script, "sh"];
    for argv in [argv, &[&["sh", "-c", "\"$@\"; exit", "sh"], argv].concat()] {
        let untraced = scratch.run(&[&prepared, argv].concat());
        assert!(!untraced.assert_success().stdout.is_empty());
        let mut traced = scratch.tracing_command(&prepared, &["--task", "malloc"], argv);
        scratch.finish_tracing(Running::start(&mut traced)).assert_behaves_as(&untraced);
    }
}

cases!(variables, |setup| assert_inherits_the_same(setup, &["env"]), {
    as_they_are: "",
    with_an_empty_preload: "export LD_PRELOAD=;",
    with_a_preload: "export LD_PRELOAD=libm.so.6;",
});

#[test]
fn descriptors() {
    assert_inherits_the_same("exec 7</dev/null;", &["ls", "/proc/self/fd"]);
}

cases!(
    ignored_and_blocked_signals,
    |setup| assert_inherits_the_same(setup, &["grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"]),
    { none: "", as_under_nohup: "trap '' HUP INT PIPE;" }
);

#[test]
fn limits_and_the_file_mode_mask() {
    assert_inherits_the_same("ulimit -Sn 200; umask 027;", &["sh", "-c", "umask; cat /proc/self/limits"]);
}

#[test]
fn the_name_that_it_was_started_by() {
    assert_inherits_the_same("", &["cat", "/proc/self/cmdline", "/proc/self/comm"]);
}
