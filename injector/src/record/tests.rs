//! Seeded properties of the way from shared memory to events, on sound records and on damaged ones.

use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use itt_abi::Shared;
use itt_abi::events::{CHUNK_SIZE, Record, chunk_state, kind};
use itt_planner::{Item, Script};
use itt_rules::{Ir, Loader};
use itt_trace::{Ending, Placement, Sink, Task, Timestamp};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::collector::Collector;
use super::packing::{Packer, Unpacker};
use super::recorder::Recorder;
use super::round::{ImageId, Notice, Round, WriterId};
use super::timeline::{Reading, Ticks};
use crate::hooks::{Hook, HookId};
use crate::linux::clock::Clock;
use crate::linux::process::Pid;
use crate::linux::session::{MEMORY_NAME, Session, memory_file};

const PLAIN: u32 = kind::FIRST_HOOK;
/// Past the kinds of the second hook, which has a script.
const KINDS: u32 = PLAIN + 5;

/// Each task's start, end, ending and placement.
#[derive(Default)]
struct Tasks(Vec<(u64, u64, Ending, Placement)>);

impl Sink for Tasks {
    fn task(&mut self, task: &Task) {
        self.0.push((task.start.0, task.end.0, task.ending, task.placement));
    }
}

fn at(time: u64) -> Reading {
    Reading { ticks: Ticks(time), time: Timestamp(time) }
}

fn recorder() -> Recorder<Tasks> {
    let mut loader = Loader::new(|_| Ok(Vec::new()));
    loader.add_task("f", "test");
    let mut recorder =
        Recorder::new(Arc::new(loader.finish().unwrap()), at(0), Arc::default(), None, Tasks::default());
    let text = Item::Blob {
        address: Ir::General(5),
        count: Ir::Constant(9),
        unit: 1,
        max: 9,
        extent: itt_abi::scripts::Extent::Exactly,
    };
    let script = Script { entry: vec![text], exit: vec![Item::Word(Ir::General(0))], ..Script::default() };
    let hooks = [Hook::for_first_rule(HookId(0), None), Hook::for_first_rule(HookId(1), Some(script))];
    let notices =
        hooks.into_iter().map(|hook| Notice::Hook { hook: Arc::new(hook), may_tail_call: true }).collect();
    recorder.add(Round { notices, ..round(1, &[]) });
    recorder
}

fn round(time: u64, threads: &[Vec<u64>]) -> Round {
    let (mut packed, mut runs) = (Vec::new(), Vec::new());
    for (words, tid) in threads.iter().zip(1..) {
        let (writer, start) =
            (WriterId { image: ImageId { pid: Pid(1), serial: 1 }, tid, serial: tid }, packed.len());
        Packer::new(&mut packed).add(words.as_chunks().0.iter().copied());
        runs.push((writer, start..packed.len()));
    }
    Round { reading: at(time), packed, runs, notices: Vec::new() }
}

/// Mostly records that could be real, which get further than noise does.
fn any_words() -> impl Strategy<Value = Vec<u64>> {
    let stack = prop_oneof![0..8u64, (0..6u64).prop_map(|depth| 0x1000 - 16 * depth), any::<u64>()];
    let plausible = (0..2000u64, stack, 0..KINDS, 0..2u32)
        .prop_map(|(time, stack, kind, print)| Record::new(time, stack, kind | print << kind::BITS).0);
    prop::collection::vec(prop_oneof![20 => plausible, 1 => any::<[u64; 2]>()], 0..40)
        .prop_map(|records| records.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// Three fibers, each on a stack of its own, enter and leave calls on whichever of two threads.
    #[test]
    fn every_call_keeps_its_duration(steps in prop::collection::vec((0..3usize, 0..2usize, any::<bool>()), 0..60), cut in 0..1200u64) {
        let (mut threads, mut fibers, mut expected) = (vec![Vec::new(); 2], vec![Vec::new(); 3], Vec::new());
        let unwinding = (0..3).flat_map(|fiber| std::iter::repeat_n((fiber, 0, false), 60));
        for (&(fiber, thread, enters), time) in steps.iter().chain(&unwinding.collect::<Vec<_>>()).zip((100..).step_by(20)) {
            let stack = |depth: usize| (1 + fiber as u64) * 0x10_0000 - 32 * depth as u64;
            if enters {
                threads[thread].extend(Record::new(time, stack(fibers[fiber].len()), PLAIN).0);
                fibers[fiber].push(time);
            } else if let Some(start) = fibers[fiber].pop() {
                threads[thread].extend(Record::new(time, stack(fibers[fiber].len()), kind::RETURN).0);
                expected.push((start, time, Ending::Returned));
            }
        }
        let mut recorder = recorder();
        recorder.add(round(2 + cut, &threads));
        recorder.add(round(10_000, &[]));
        let mut found = recorder.finish().0.0;
        found.sort_by_key(|task| task.0);
        expected.sort_by_key(|task| task.0);
        prop_assert_eq!(found.len(), expected.len());
        for (&(start, end, ending, _), &(entered, left, wanted)) in found.iter().zip(&expected) {
            prop_assert!(start.abs_diff(entered) < 20 && end.abs_diff(left) < 20 && ending == wanted, "{found:?} for {expected:?}");
        }
    }

    #[test]
    fn packing_loses_nothing(turn in any_words(), paces in prop::collection::vec(prop_oneof![0..300u64, any::<u64>()], 1..9)) {
        let (mut packed, mut pairs, mut words) = (Vec::new(), turn.as_chunks().0.to_vec(), Vec::<u64>::new());
        let mut packer = Packer::new(&mut packed);
        for pace in paces {
            pairs.iter_mut().for_each(|pair| pair[0] = pair[0].wrapping_add(pace));
            packer.add(pairs.iter().copied());
            words.extend(pairs.as_flattened());
        }
        let (mut unpacker, mut unpacked) = (Unpacker::new(&packed), Vec::new());
        while unpacker.append_to(&mut unpacked).is_some() {}
        prop_assert_eq!(unpacked, words);
    }

    #[test]
    fn damaged_records_still_give_tasks_that_nest(first in any_words(), second in any_words()) {
        let mut recorder = recorder();
        recorder.add(round(1000, &[first]));
        recorder.add(round(2000, &[second]));
        let tasks = recorder.finish().0.0;
        let on_thread = || tasks.iter().filter(|task| task.3 == Placement::Thread);
        prop_assert!(tasks.iter().all(|task| task.0 <= task.1));
        prop_assert!(!on_thread().any(|a| on_thread().any(|b| a.0 < b.0 && b.0 < a.1 && a.1 < b.1)), "{tasks:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn overwritten_memory_gives_no_more_than_it_holds(
        headers in prop::collection::vec((0..4usize, prop::array::uniform6(prop_oneof![0..3u32, 0..20_000u32, any::<u32>()])), 1..12),
        claimed: [u64; 3],
    ) {
        let session = Session::new(memory_file(MEMORY_NAME).unwrap(), Default::default(), Clock::System, true).unwrap();
        let mut collector = Collector::new(session.shared, session.chunks, &session.identities);
        for (look, claimed) in claimed.into_iter().enumerate() {
            for (index, (state, fields)) in headers.iter().cycle().skip(look).take(headers.len()).enumerate() {
                let state = [chunk_state::OPEN, chunk_state::FULL, chunk_state::LAST, 7][*state];
                let header = [&[state][..], fields].concat();
                session.memory().write_all_at(bytemuck::cast_slice(&header), Shared::size_with(index) as u64).unwrap();
            }
            session.shared.claimed[0].store(claimed, Relaxed);
            let round = collector.collect(at(1), Vec::new());
            let mut words = Vec::new();
            for mut run in round.runs.iter().map(|(_, run)| Unpacker::new(&round.packed[run.clone()])) {
                while run.append_to(&mut words).is_some() {}
            }
            prop_assert!(8 * words.len() <= headers.len() * CHUNK_SIZE);
        }
    }
}
