//! Chooses the functions that are worth a hook, and the one whose calls are the frames.

use std::cmp::Reverse;

use itt_planner::{Hook, Request, Survey};

use super::profile::{Function, Profile, Usage};

/// A hook takes about 1% of a call this long.
const SHORTEST_CALL: u64 = 2_000;
/// Without samples outside its loops, a guess at a call's length is only a lower bound.
const SHORTEST_GUESS: u64 = 100;
/// Nanoseconds that a call is taken to spend outside its function's loops.
const STRAIGHT_TIME: u64 = 5;
const MIN_SAMPLES: u64 = 5;
const MIN_SHARE: f64 = 0.03;
const MIN_FRAME_SHARE: f64 = 0.15;
/// On each thread.
const MIN_FRAMES: u64 = 4;
/// A callee with this part of a function's time leaves nothing to say about the function.
const NEARLY_ALL: f64 = 0.95;
/// A function with this part of its caller's time is the whole of the caller's loop.
const MOST: f64 = 0.8;
const MAX_TASKS: usize = 12;

#[derive(Clone, Copy)]
pub struct Hot {
    pub function: Function,
    /// Of the program's running time.
    pub share: f64,
    pub calls: Calls,
}

#[derive(Clone, Copy)]
pub enum Calls {
    Counted {
        count: u64,
        mean: u64,
    },
    /// Its caller looks the same during each, so most may have been missed.
    AtLeast(u64),
    /// They are shorter than the time between samples.
    Brief,
    TooShort,
}

pub struct Frames {
    pub hot: Hot,
    /// The function that holds the loop.
    pub driver: Option<Function>,
    /// The loop does much besides, so a frame runs from one call to the next.
    pub is_boundary: bool,
}

#[derive(Default)]
pub struct Choice {
    pub frames: Option<Frames>,
    pub tasks: Vec<Hot>,
    pub too_short: Vec<Hot>,
    pub refused: Vec<(Hot, String)>,
}

impl Calls {
    fn of(usage: &Usage) -> Self {
        // A sample seldom meets the few instructions outside the loops of a long call. When many do, there
        // were far more calls than could be told apart.
        let are_hidden = usage.outside_loops >= 3 && usage.outside_loops * 4 > usage.calls;
        if are_hidden || usage.calls * 4 > usage.samples * 3 {
            let guess = STRAIGHT_TIME * usage.samples / (usage.outside_loops + 1);
            let least = if usage.outside_loops >= 2 { SHORTEST_CALL } else { SHORTEST_GUESS };
            if guess < least { Self::TooShort } else { Self::Brief }
        } else if usage.lucky_calls * 4 > usage.calls {
            Self::AtLeast(usage.calls)
        } else {
            Self::Counted { count: usage.calls, mean: usage.elapsed / usage.calls.max(1) }
        }
    }
}

pub fn choose(profile: &Profile) -> Choice {
    let usage = |hot: &Hot| &profile.functions[&hot.function];
    let mut choice = Choice::default();
    let mut fit = Vec::new();
    for hot in hot_functions(profile) {
        if let Some(obstacle) = crate::hooks::obstacle(hot.function.code.module) {
            choice.refused.push((hot, obstacle.into()));
        } else if matches!(hot.calls, Calls::TooShort) {
            choice.too_short.push(hot);
        } else if let Some(reason) = refusal(hot.function) {
            choice.refused.push((hot, reason));
        } else {
            fit.push(hot);
        }
    }
    choice.frames = frames(profile, &fit);
    let framed =
        choice.frames.as_ref().filter(|frames| !frames.is_boundary).map(|frames| frames.hot.function);
    let is_passage = |outer: &Hot| {
        fit.iter().any(|inner| {
            let time_under = usage(inner).callers.get(&outer.function).copied().unwrap_or(0);
            part(time_under, usage(outer).elapsed) >= NEARLY_ALL
                && usage(inner).calls * 2 < usage(outer).calls * 3
        })
    };
    choice.tasks =
        fit.iter().filter(|hot| Some(hot.function) != framed && !is_passage(hot)).copied().collect();
    // Those that last as long as their threads are a last resort.
    if choice.frames.is_some() || choice.tasks.iter().any(|hot| !spans_its_threads(profile, usage(hot))) {
        choice.tasks.retain(|hot| !spans_its_threads(profile, usage(hot)));
    }
    choice.tasks.truncate(MAX_TASKS);
    choice
}

/// By falling share, and callers before their callees.
fn hot_functions(profile: &Profile) -> Vec<Hot> {
    let mut all: Vec<_> = profile.functions.iter().collect();
    all.retain(|(function, usage)| {
        let is_entry_point = function.start == function.code.module.entry_point();
        let is_hot = usage.samples >= MIN_SAMPLES && part(usage.running, profile.running) >= MIN_SHARE;
        is_hot && !function.code.is_system() && !is_entry_point
    });
    all.sort_by_key(|(function, usage)| {
        (Reverse(usage.running), usage.depth / usage.samples, function.start)
    });
    let hot = |(&function, usage): (&Function, &Usage)| Hot {
        function,
        share: part(usage.running, profile.running),
        calls: Calls::of(usage),
    };
    all.into_iter().map(hot).collect()
}

/// The function that takes the most time among those that are called again and again.
fn frames(profile: &Profile, fit: &[Hot]) -> Option<Frames> {
    let usage = |function| &profile.functions[&function];
    let repeats = |hot: &&Hot| {
        let Usage { threads, longest_call, elapsed, .. } = usage(hot.function);
        let threads = threads.len() as u64;
        longest_call * 2 < *elapsed
            && matches!(hot.calls, Calls::Counted { count, .. } | Calls::AtLeast(count) if count >= MIN_FRAMES * threads)
    };
    let hot = *fit.iter().find(repeats).filter(|hot| hot.share >= MIN_FRAME_SHARE)?;
    let main_caller = usage(hot.function).callers.iter().max_by_key(|&(_, time)| time);
    // An offset can name only a rule's `function`.
    let has_name = hot.function.code.symbol(hot.function.start).is_some();
    let is_boundary = has_name
        && main_caller.is_some_and(|(&driver, &time)| {
            let is_only_caller = part(time, usage(hot.function).elapsed) >= NEARLY_ALL;
            is_only_caller && part(usage(hot.function).running, usage(driver).running) < MOST
        });
    Some(Frames { hot, driver: main_caller.map(|(&driver, _)| driver), is_boundary })
}

fn spans_its_threads(profile: &Profile, usage: &Usage) -> bool {
    let their_time = usage.threads.keys().filter_map(|thread| profile.threads.get(thread)).sum();
    let is_one_call = part(usage.longest_call * usage.threads.len() as u64, usage.elapsed) >= MOST;
    is_one_call && part(usage.running, their_time) >= MOST
}

fn refusal(Function { code, start }: Function) -> Option<String> {
    if code.symbol(start).is_none() && code.module.build_id().is_none() {
        return Some("it has no name, and its module has no build id".into());
    }
    let request = Request { hooks: vec![Hook { entry: start, ..Hook::default() }], ..Request::default() };
    Survey::new(code.layout()).plan(&request).hooks.pop()?.err().map(|refusal| refusal.to_string())
}

fn part(some: u64, all: u64) -> f64 {
    some as f64 / all.max(1) as f64
}
