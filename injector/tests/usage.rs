//! The command's own help. The tests that trace programs are in the workspace's `tests` folder.

use std::process::Command;

#[test]
fn help_names_the_ways_to_record_and_the_commands() {
    let run = Command::new(env!("CARGO_BIN_EXE_itt-inject")).arg("--help").output().unwrap();
    let help = String::from_utf8(run.stdout).unwrap();
    assert!(run.status.success());
    for word in ["--rules", "--task", "--frame", "--pid", "check", "symbols", "report"] {
        assert!(help.contains(word), "no {word} in:\n{help}");
    }
}
