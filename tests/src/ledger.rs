//! Compares a trace with the program's own account of its calls, kept by `programs/include/ledger.h`.

use std::collections::BTreeSet;
use std::fs;
use std::ops::RangeInclusive;

use rustix::process::Signal;

use crate::{Recording, Scratch, Slice, Trace};

const LEDGER_FILE: &str = "ledger.bin";
const NAME_BYTES: usize = 32;
const ENTRY_BYTES: usize = NAME_BYTES + 8 * 8;
/// The error allowed in a timestamp, unless 1% of the call is more. The programs dwell ten times as long.
const TOLERANCE_NS: u64 = 5_000;
/// Beyond this many calls the trace processor is too slow, and `report` does the counting.
const MOST_CALLS_TO_LOAD: usize = 150_000;

/// Runs a program untraced, then traced with a task for each function in its ledger. Its behaviour must be
/// the same, and the trace must agree with the ledger.
#[track_caller]
pub fn verify(argv: &[&str]) -> Recording {
    verify_ending(argv, None)
}

/// As [`verify`], for a program that dies of `signal` if there is one.
#[track_caller]
pub fn verify_ending(argv: &[&str], signal: Option<Signal>) -> Recording {
    verify_with(argv, signal, "")
}

/// As [`verify_ending`], with these keys in the rule.
#[track_caller]
pub fn verify_with(argv: &[&str], signal: Option<Signal>, keys: &str) -> Recording {
    let scratch = Scratch::new();
    let untraced = scratch.run(argv);
    match signal {
        Some(signal) => untraced.assert_killed_by(signal),
        None => untraced.assert_success(),
    };
    let rehearsal = Ledger::take(&scratch);
    scratch.write(
        "ledger.toml",
        format!("[[task]]\nfunction = {:?}\n{keys}", Vec::from_iter(rehearsal.names())),
    );
    let recording = scratch.trace(&["--strict", "--rules", "ledger.toml"], argv);
    recording.assert_behaves_as(&untraced);
    Ledger::take(&scratch).assert_matches(&recording);
    recording
}

pub struct Ledger {
    calls: Vec<Call>,
    tallies: Vec<(String, RangeInclusive<usize>)>,
}

/// One call, with the program's clock readings on both sides of its start and of its end.
#[derive(Debug)]
struct Call {
    name: String,
    start: RangeInclusive<u64>,
    end: RangeInclusive<u64>,
    ending: &'static str,
}

impl Ledger {
    /// Reads and removes the ledger that a run left.
    #[track_caller]
    pub fn take(scratch: &Scratch) -> Ledger {
        let bytes = scratch.read(LEDGER_FILE);
        fs::remove_file(scratch.path(LEDGER_FILE)).expect("remove the ledger");
        let mut ledger = Ledger { calls: Vec::new(), tallies: Vec::new() };
        for entry in bytes[8..].chunks_exact(ENTRY_BYTES).filter(|entry| entry[0] != 0) {
            let (name, numbers) = entry.split_at(NAME_BYTES);
            let name = String::from_utf8_lossy(name).trim_end_matches('\0').to_owned();
            let [before, entered, last_inside, after, ending, least, most] =
                std::array::from_fn(|i| u64::from_ne_bytes(numbers.as_chunks().0[i]));
            if before == 0 {
                ledger.tallies.push((name, least as usize..=most as usize));
            } else {
                let ending = ["unfinished", "returned", "unwound"][ending as usize];
                ledger.calls.push(Call { name, start: before..=entered, end: last_inside..=after, ending });
            }
        }
        assert!(!ledger.names().is_empty(), "the ledger is empty");
        ledger
    }

    fn names(&self) -> BTreeSet<&str> {
        self.timed_names().into_iter().chain(self.tallies.iter().map(|(name, _)| name.as_str())).collect()
    }

    fn timed_names(&self) -> BTreeSet<&str> {
        self.calls.iter().map(|call| call.name.as_str()).collect()
    }

    #[track_caller]
    pub fn assert_matches(&self, trace: &Trace) {
        if !self.tallies.is_empty() {
            self.assert_tallies_match(trace);
        }
        if !self.calls.is_empty() {
            self.assert_calls_match(trace);
        }
    }

    #[track_caller]
    fn assert_tallies_match(&self, trace: &Trace) {
        let total: usize = self.tallies.iter().map(|(_, calls)| calls.end()).sum();
        let found: Vec<_> = if total > MOST_CALLS_TO_LOAD {
            let report = trace.report();
            self.tallies.iter().map(|(name, _)| report.calls(name)).collect()
        } else {
            let counts = trace.counts();
            self.tallies.iter().map(|(name, _)| counts.of(name)).collect()
        };
        for ((name, expected), found) in self.tallies.iter().zip(found) {
            assert!(expected.contains(&found), "{name}: {found} calls in the trace, {expected:?} made");
        }
    }

    #[track_caller]
    fn assert_calls_match(&self, trace: &Trace) {
        let names = Vec::from_iter(self.timed_names());
        let all = trace.slices_where(&format!("s.name in ('{}')", names.join("', '")));
        for name in names {
            let calls: Vec<_> = self.calls.iter().filter(|call| call.name == name).collect();
            let slices = all.named(name);
            assert_eq!(slices.len(), calls.len(), "{name}: slices in the trace, and calls made");
            let mut owners = vec![None; slices.len()];
            for (number, &call) in calls.iter().enumerate() {
                if !assign(call, &slices, &mut owners, &mut vec![false; slices.len()]) {
                    let nearest = slices.iter().min_by_key(|slice| slice.ts.abs_diff(*call.start.start()));
                    panic!(
                        "{name}, call {number}: {}",
                        call.contrast(nearest.expect("as many slices as calls"))
                    );
                }
            }
        }
    }
}

/// Finds the call a slice of its own. A preempted thread's wide bounds fit several, so it may displace another.
fn assign<'a>(
    call: &'a Call,
    slices: &[&Slice],
    owners: &mut [Option<&'a Call>],
    tried: &mut [bool],
) -> bool {
    for index in (0..slices.len()).filter(|&index| call.fits(slices[index])) {
        if !std::mem::replace(&mut tried[index], true)
            && owners[index].is_none_or(|owner| assign(owner, slices, owners, tried))
        {
            owners[index] = Some(call);
            return true;
        }
    }
    false
}

impl Call {
    fn fits(&self, slice: &Slice) -> bool {
        let slack = TOLERANCE_NS.max(slice.dur / 100);
        let near = |bounds: &RangeInclusive<u64>, time: u64| {
            (bounds.start().saturating_sub(slack)..=bounds.end().saturating_add(slack)).contains(&time)
        };
        slice.ending() == self.ending && near(&self.start, slice.ts) && near(&self.end, slice.end())
    }

    fn contrast(&self, slice: &Slice) -> String {
        let origin = *self.start.start();
        let micros = |time: u64| (time as f64 - origin as f64) / 1e3;
        format!(
            "the program saw a start in 0..{:.1} µs after {origin}, an end in {:.1}..{:.1}, {}; \
             the nearest slice runs {:.1}..{:.1}, {}",
            micros(*self.start.end()),
            micros(*self.end.start()),
            micros(*self.end.end()),
            self.ending,
            micros(slice.ts),
            micros(slice.end()),
            slice.ending()
        )
    }
}
