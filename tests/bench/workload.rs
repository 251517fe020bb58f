//! Runs `calls.c` under each tool. A recording that lacks a call stops the benchmark.

use itt_tests::paths::in_tests;
use itt_tests::{Outcome, Program, Scratch};

pub struct Workload {
    pub scratch: Scratch,
    program: String,
    function: &'static str,
    threads: usize,
    calls: usize,
}

impl Workload {
    pub fn new(function: &'static str, threads: usize, calls: usize) -> Workload {
        let program = source().flags("-rdynamic").build();
        Workload { scratch: Scratch::new(), program, function, threads, calls }
    }

    pub fn untraced(&self) -> Outcome {
        self.run(&[], &[])
    }

    pub fn between_two_rdtsc(&self) -> Outcome {
        self.run(&[], &["rdtsc"])
    }

    pub fn nanoseconds_with_detour(&self) -> f64 {
        crate::detour::measure(
            &source().library("libcalls.so").build(),
            self.function,
            self.threads,
            self.calls,
        )
    }

    pub fn frida(&self) -> Outcome {
        self.run(&[&in_tests("bench/frida-hook"), self.function], &[])
    }

    /// Records into `uftrace.data`.
    pub fn uftrace(&self, options: &[&str]) -> Outcome {
        let record = ["uftrace", "record", "--no-libcall", "--no-event", "-P", self.function];
        self.run(&[&record, options].concat(), &[])
    }

    /// Checks and removes what `uftrace` recorded.
    pub fn verify_uftrace(&self) {
        let report = self.scratch.run(&["uftrace", "report", "--output-fields", "call"]);
        report.assert_success().assert_lists(&[&format!(" {}  {}\n", self.calls, self.function)]);
        self.scratch.run(&["rm", "-r", "uftrace.data"]).assert_success();
    }

    /// Records into `out.pftrace`, with a task rule that has these further keys.
    pub fn itt_inject(&self, keys: &str) -> Outcome {
        self.scratch.write("rules.toml", format!("[[task]]\nfunction = '{}'\n{keys}", self.function));
        let tool = itt_tests::paths::itt_inject();
        self.run(&[&tool, "--quiet", "--strict", "--rules", "rules.toml", "-o", "out.pftrace"], &[])
    }

    /// Checks and removes what `itt_inject` recorded.
    pub fn verify_itt_inject(&self, expected_calls: usize) {
        let report = self.scratch.open("out.pftrace").report();
        assert_eq!((report.calls(self.function), report.lost_events), (expected_calls, 0));
        self.scratch.run(&["rm", "out.pftrace"]).assert_success();
    }

    fn run(&self, tool: &[&str], more: &[&str]) -> Outcome {
        let (threads, calls) = (self.threads.to_string(), self.calls.to_string());
        let outcome =
            self.scratch.run(&[tool, &[&self.program, self.function, &threads, &calls], more].concat());
        outcome.assert_success();
        outcome
    }
}

/// The cost of a call, as the program measured it.
pub fn nanoseconds(outcome: Outcome) -> f64 {
    outcome.text().trim().parse().unwrap_or_else(|_| panic!("no figure from {outcome}"))
}

fn source() -> Program {
    Program::new(&in_tests("bench/calls.c")).flags("-g")
}
