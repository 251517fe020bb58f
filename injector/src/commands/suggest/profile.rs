//! Works out from samples how much time each function takes, and in how many calls.
//!
//! Two samples of a thread lie in different calls of a function if its caller stands at another place or
//! holds other values in its registers, or if no path leads from the first instruction to the second.

use crossbeam_channel::Receiver;
use itt_planner::{Successors, Survey};
use itt_symbols::{Offset, Registers};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::sampling::{Batch, News, StackSample, ThreadId};
use crate::stacks::{Code, Place};

/// Bounds the memory for paths.
const MAX_KNOWN_PATHS: usize = 8192;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Function {
    pub code: &'static Code,
    pub start: Offset,
}

/// Times are nanoseconds, and include callees. Recursive calls count as part of the outermost.
#[derive(Default)]
pub struct Usage {
    pub running: u64,
    pub elapsed: u64,
    pub samples: u64,
    /// The calls that could be told apart. There may have been more.
    pub calls: u64,
    /// Those among them that left their caller's registers as they were, and so were noticed only by luck.
    pub lucky_calls: u64,
    /// The samples at an instruction of its own that runs at most once in a call.
    pub outside_loops: u64,
    /// The sum over its samples.
    pub depth: u64,
    /// The elapsed time under each caller.
    pub callers: FxHashMap<Function, u64>,
    /// For each thread that it ran on, the elapsed time of its latest call.
    pub threads: FxHashMap<ThreadId, u64>,
    pub longest_call: u64,
}

#[derive(Default)]
pub struct Profile {
    pub functions: FxHashMap<Function, Usage>,
    /// Each thread's running time.
    pub threads: FxHashMap<ThreadId, u64>,
    pub running: u64,
    /// Of running threads.
    pub samples: u64,
}

#[derive(Clone, Copy)]
struct OpenCall {
    function: Function,
    at: Offset,
    registers: Registers,
}

#[derive(Default)]
struct Paths {
    surveys: FxHashMap<&'static Code, Survey<'static>>,
    known: FxHashMap<(&'static Code, Offset), Option<Successors>>,
}

impl Profile {
    pub fn of(batches: Receiver<Batch>) -> Self {
        let (mut profile, mut paths) = (Self::default(), Paths::default());
        let mut latest = FxHashMap::<ThreadId, Vec<OpenCall>>::default();
        for (_, thread, news) in batches.into_iter().flat_map(|batch| batch.news) {
            match news {
                News::Sample(sample) => {
                    let calls = open_calls(&sample);
                    let before = latest.entry(thread).or_default();
                    let continuing = paths.continuing(before, &calls);
                    let unmoved =
                        before.iter().zip(&calls).take_while(|(old, new)| old.stands_as(new)).count();
                    profile.add(thread, &sample, &calls, (continuing, unmoved), &mut paths);
                    // A stack that is cut off says nothing against the callers that were seen before.
                    let is_cut = sample.stack.last().is_some_and(|frame| frame.place == Place::Unknown);
                    let top = calls.first().map_or(0, |call| call.registers.sp);
                    before.retain(|call| is_cut && call.registers.sp > top);
                    before.extend(calls);
                }
                News::Ended => drop(latest.remove(&thread)),
                News::Named(_) => {}
            }
        }
        profile
    }

    fn add(
        &mut self,
        thread: ThreadId,
        sample: &StackSample,
        calls: &[OpenCall],
        (continuing, unmoved): (usize, usize),
        paths: &mut Paths,
    ) {
        let running = if sample.blocked { 0 } else { sample.weight.0 };
        self.running += running;
        self.samples += u64::from(!sample.blocked);
        *self.threads.entry(thread).or_default() += running;
        let mut counted = FxHashSet::default();
        for (depth, call) in calls
            .iter()
            .enumerate()
            .filter(|(_, call)| counted.insert((std::ptr::from_ref(call.function.code), call.function.start)))
        {
            let usage = self.functions.entry(call.function).or_default();
            usage.running += running;
            usage.elapsed += sample.weight.0;
            usage.samples += 1;
            let so_far = usage.threads.get(&thread).filter(|_| depth < continuing);
            usage.calls += u64::from(so_far.is_none());
            let elapsed = so_far.unwrap_or(&0) + sample.weight.0;
            usage.threads.insert(thread, elapsed);
            usage.longest_call = usage.longest_call.max(elapsed);
            usage.lucky_calls += u64::from((continuing..=unmoved).contains(&depth));
            usage.depth += depth as u64;
            if let Some(caller) = calls[..depth].last() {
                *usage.callers.entry(caller.function).or_default() += sample.weight.0;
            }
        }
        let is_in_code =
            !sample.blocked && matches!(sample.stack.first().map(|frame| frame.place), Some(Place::In(..)));
        if let Some(leaf) = calls.last().filter(|leaf| is_in_code && !paths.leads(leaf, leaf)) {
            self.functions.entry(leaf.function).or_default().outside_loops += 1;
        }
    }
}

/// Outermost first.
fn open_calls(sample: &StackSample) -> Vec<OpenCall> {
    let calls = sample.stack.iter().rev().filter_map(|frame| {
        let Place::In(code, at) = frame.place else { return None };
        Some(OpenCall {
            function: Function { code, start: code.function_at(at) },
            at,
            registers: frame.registers,
        })
    });
    calls.collect()
}

impl OpenCall {
    /// Whether nothing shows that the function itself has run in between.
    fn stands_as(&self, other: &Self) -> bool {
        let mut saved = self.registers.saved.iter().zip(other.registers.saved);
        (self.at, self.registers.sp) == (other.at, other.registers.sp)
            && saved.all(|(one, other)| one.zip(other).is_none_or(|(one, other)| one == other))
    }
}

impl Paths {
    /// Whether one call can get from `from` to `to`.
    fn leads(&mut self, from: &OpenCall, to: &OpenCall) -> bool {
        if self.known.len() > MAX_KNOWN_PATHS {
            self.known.clear();
        }
        let code = from.function.code;
        let successors = self.known.entry((code, from.at)).or_insert_with(|| {
            self.surveys.entry(code).or_insert_with(|| Survey::new(code.layout())).successors(from.at)
        });
        successors.as_ref().is_none_or(|successors| successors.contains(to.at))
    }

    /// How many of the outermost calls of `now` may have been open at the sample `before`.
    fn continuing(&mut self, before: &[OpenCall], now: &[OpenCall]) -> usize {
        // Deep stacks are cut off at different callers.
        let position = |calls: &[OpenCall], outermost: Option<&OpenCall>| {
            calls.iter().position(|call| {
                outermost.is_some_and(|other| {
                    (other.function, other.registers.sp) == (call.function, call.registers.sp)
                })
            })
        };
        let (before, unseen) = match (position(before, now.first()), position(now, before.first())) {
            (Some(skipped), _) => (&before[skipped..], 0),
            (None, unseen) => (before, unseen.unwrap_or(0)),
        };
        let pairs: Vec<_> =
            before.iter().zip(&now[unseen..]).take_while(|(old, new)| old.function == new.function).collect();
        let Some(moved) = pairs.iter().position(|(old, new)| !old.stands_as(new)) else {
            return unseen + pairs.len();
        };
        // If a function cannot have got here in the same call, its caller has moved too.
        unseen + pairs[..=moved].iter().rposition(|(old, new)| self.leads(old, new)).unwrap_or(0) + 1
    }
}
