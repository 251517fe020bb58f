//! `itt-inject diff`.

use itt_tests::Scratch;

use super::record_game;

#[test]
fn a_regression_fails_only_when_asked_to() {
    let scratch = Scratch::new();
    for (name, microseconds) in [("old.pftrace", "20"), ("new.pftrace", "2000")] {
        record_game(&scratch, &[], &["none", microseconds]);
        scratch.copy("out.pftrace", name);
    }
    let diff = |arguments: &[&str]| scratch.tool(&[&["diff"], arguments].concat());
    diff(&["old.pftrace", "new.pftrace"]).assert_success().assert_lists(&["slower  function draw, median"]);
    diff(&["old.pftrace", "new.pftrace", "--fail-over", "10%"])
        .assert_exit(1)
        .assert_says(&["regression", "draw"]);
    diff(&["old.pftrace", "new.pftrace", "--json"])
        .assert_success()
        .assert_lists(&[r#""verdict": "slower""#]);
    diff(&["old.pftrace", "old.pftrace", "--fail-over", "0"])
        .assert_success()
        .assert_lists(&["Nothing changed"]);
    diff(&["old.pftrace", "new.pftrace", "--fail-over", "ten"]).assert_refused(125, &["10%"]);

    scratch.trace_unchanged(&["--task", "exit"], &["true"]);
    let unrelated = diff(&["old.pftrace", "out.pftrace", "--fail-over", "10%"]);
    unrelated.assert_exit(125).assert_says(&["nothing to compare"]).assert_lists(&["Only in the old trace"]);
}
