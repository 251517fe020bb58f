//! Debian's stripped `sqlite3`, whose calls gdb has counted.

use std::fmt::Write;

use itt_tests::Scratch;

pub const JOIN: &str = "SELECT count(*) FROM t a, t b WHERE a.n < b.n;";

/// Writes a script of 2,005 statements and returns the command that runs it.
pub fn sqlite_session(scratch: &Scratch) -> [&'static str; 3] {
    let mut script = String::from("CREATE TABLE t(n INTEGER);\nBEGIN;\n");
    for row in 0..2000 {
        writeln!(script, "INSERT INTO t VALUES({row});").expect("write to a string");
    }
    scratch.write("s.sql", format!("{script}COMMIT;\n{JOIN}\nSELECT * FROM t;\n"));
    ["/usr/bin/sqlite3", ":memory:", ".read s.sql"]
}

#[test]
fn calls_from_inside_the_library_count_too() {
    let scratch = Scratch::new();
    let options = ["--strict", "--task", "sqlite3_step", "--task", "sqlite3_prepare_v2"];
    let recording = scratch.trace_unchanged(&options, &sqlite_session(&scratch));
    recording.assert_counts(&[("sqlite3_step", 4009), ("sqlite3_prepare_v2", 2007)]);
}
