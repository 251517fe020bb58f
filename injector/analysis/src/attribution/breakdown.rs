//! Turns a profile into named stacks, and those into a call tree.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::ledger::{Ledger, Place, Profile};
use super::stacks::Step;
use crate::{Branch, Breakdown, CallTree, Spent};

/// A branch with less than one part in this many of the time is left out.
const DETAIL: u64 = 500;
const MAX_FUNCTIONS: usize = 100;
const BLOCKED: &str = "(blocked)";
const ELIDED: &str = "…";
const OTHER_THREADS: &str = "(other threads)";
const LANES: &str = "(paired tasks and fibers)";

/// The self time of each stack, outermost name first.
pub type NamedStacks<'a> = BTreeMap<Vec<&'a str>, u64>;

/// The stacks of tasks, and those of samples.
pub fn named_stacks<'a>(profile: &Profile, ledger: &Ledger<'a>) -> [NamedStacks<'a>; 2] {
    let Ledger { stacks, names, .. } = ledger;
    let mut named = [NamedStacks::new(), NamedStacks::new()];
    for (spot, &time) in profile.times.iter().filter(|&(_, &time)| time > 0) {
        let group = match spot.place {
            Place::OwnThread => None,
            Place::Thread(_) if spot.sampled.is_some_and(|node| stacks.awaits_thread(node, names)) => {
                continue;
            }
            Place::Thread(_) => Some(OTHER_THREADS),
            Place::Lane => Some(LANES),
        };
        let steps = stacks.steps(spot.sampled.unwrap_or(spot.tasks)).map(|step| match step {
            Step::Task(label) => &*names.label(label).name,
            Step::Function(function) => &names.function(function).name,
            Step::Blocked => BLOCKED,
            Step::Elided => ELIDED,
        });
        let mut path: Vec<_> = steps.chain(group).collect();
        path.reverse();
        let sum = named[usize::from(spot.sampled.is_some())].entry(path).or_default();
        *sum = sum.saturating_add(time);
    }
    named
}

/// Covers the stacks that hold a name which is `wanted`.
pub fn breakdown(
    title: String,
    frames: u64,
    stacks: [NamedStacks; 2],
    wanted: impl Fn(&str) -> bool,
) -> Breakdown {
    let [tasks, samples] = stacks.map(|stacks| {
        let kept = stacks.iter().filter(|(path, _)| path.iter().any(|name| wanted(name)));
        call_tree(&Vec::from_iter(kept.map(|(path, &time)| (&path[..], time))))
    });
    Breakdown { title, frames, tasks, samples }
}

/// A path and its self time.
type Stack<'a> = (&'a [&'a str], u64);

fn total(stacks: &[Stack]) -> u64 {
    stacks.iter().fold(0, |sum, &(_, time)| sum.saturating_add(time))
}

fn call_tree(stacks: &[Stack]) -> CallTree {
    let mut tree = CallTree { total_ns: total(stacks), functions: functions(stacks), stacks: Vec::new() };
    add_branches(&mut tree, stacks, 0);
    tree
}

/// `stacks` are sorted, and share their first `depth` names.
fn add_branches(tree: &mut CallTree, stacks: &[Stack], depth: usize) {
    let mut branches: Vec<_> = stacks.chunk_by(|a, b| a.0[depth] == b.0[depth]).collect();
    branches.retain(|branch| total(branch) >= tree.total_ns / DETAIL);
    branches.sort_by_cached_key(|branch| {
        ([OTHER_THREADS, LANES].contains(&branch[0].0[depth]), Reverse(total(branch)))
    });
    for branch in branches {
        let (own, under) = branch.split_at(usize::from(branch[0].0.len() == depth + 1));
        let spent = Spent { name: branch[0].0[depth].into(), total_ns: total(branch), self_ns: total(own) };
        tree.stacks.push(Branch { depth, spent });
        add_branches(tree, under, depth + 1);
    }
}

fn functions(stacks: &[Stack]) -> Vec<Spent> {
    let mut sums = BTreeMap::<&str, (u64, u64)>::new();
    for &(path, time) in stacks {
        let mut names = path.to_vec();
        names.retain(|name| ![BLOCKED, ELIDED, OTHER_THREADS, LANES].contains(name));
        let innermost = names.last().copied();
        names.sort_unstable();
        names.dedup();
        for name in names {
            let (self_ns, total_ns) = sums.entry(name).or_default();
            *total_ns = total_ns.saturating_add(time);
            *self_ns = self_ns.saturating_add(if innermost == Some(name) { time } else { 0 });
        }
    }
    let mut sums = Vec::from_iter(sums);
    sums.sort_by_key(|&(_, times)| Reverse(times));
    sums.truncate(MAX_FUNCTIONS);
    sums.into_iter()
        .map(|(name, (self_ns, total_ns))| Spent { name: name.into(), total_ns, self_ns })
        .collect()
}
