//! How much time `--sample` takes from a thread that only computes.

use itt_tests::paths::in_tests;
use itt_tests::{Running, Scratch, build};

use crate::options::Options;
use crate::table::{Table, against_goal};

const ROWS: [(&str, &[&str]); 2] =
    [("Sampling by perf events", &[]), ("Sampling by ptrace", &["env", "ITT_INJECT_SAMPLE_BY_PTRACE=1"])];
const MOST_PERCENT: f64 = 3.0;

pub fn print(options: &Options) {
    let mut table = Table::new(&["At the default rate", "Time taken from the program, %"]);
    for (name, method) in ROWS.into_iter().filter(|(name, _)| options.selects(name)) {
        let (scratch, program) = (Scratch::new(), build(&in_tests("bench/time_lost.c")));
        let lost = |mut command| -> f64 {
            let printed = Running::start(&mut command).finish().assert_success().text();
            printed.trim().parse().expect("a percentage")
        };
        let slower = options.median(|| {
            let alone = lost(scratch.command(&[&program]));
            lost(scratch.tracing_command(method, &["--sample"], &[&program])) - alone
        });
        table.row(&[name.into(), against_goal(Some(slower), Some(MOST_PERCENT))]);
    }
}
