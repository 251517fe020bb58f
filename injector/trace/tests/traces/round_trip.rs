use std::fs;

use itt_trace::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::support::*;

/// The raw material for one event of any kind.
#[derive(Clone, Debug)]
pub struct Step {
    kind: u8,
    task: Task<'static>,
    values: Vec<Value<'static>>,
    number: Number,
    text: String,
}

fn magnitude() -> impl Strategy<Value = u64> {
    (any::<u64>(), 0..64u32).prop_map(|(bits, shift)| bits >> shift)
}

/// Only values that both formats give back unchanged.
fn value() -> impl Strategy<Value = Value<'static>> {
    prop_oneof![
        3 => magnitude().prop_map(Value::Unsigned),
        1 => (i64::MIN..0).prop_map(Value::Signed),
        1 => proptest::num::f64::NORMAL.prop_map(Value::Real),
        1 => any::<bool>().prop_map(Value::Bool),
        1 => select(&[Value::Text(b"\"\n"), Value::Text(&[b'x'; 300]), Value::List(&[Value::Unsigned(1), Value::Text(b"a")])]),
    ]
}

pub fn step() -> impl Strategy<Value = Step> {
    let placement =
        prop_oneof![4 => Just(Placement::Thread), 1 => select(&[Placement::Fiber, Placement::Paired])];
    let ending = prop_oneof![4 => Just(Ending::Returned), 1 => select(&[Ending::Unwound, Ending::Unfinished, Ending::TailCall])];
    let marks = (any::<bool>(), prop::bool::weighted(0.1));
    let task = (0..2u32, 0..3u32, [magnitude(), magnitude(), magnitude()], marks, placement, ending)
        .prop_map(|(thread, label, [a, b, in_children], (recursive, slow), placement, ending)| Task {
            thread: ThreadKey(thread),
            label: Label(label),
            start: Timestamp(a.min(b)),
            end: Timestamp(a.max(b)),
            in_children: Nanos(in_children),
            recursive,
            placement,
            ending,
            slow,
            args: &[],
        });
    let number = prop_oneof![
        any::<u64>().prop_map(Number::from),
        any::<i64>().prop_map(Number::from),
        proptest::num::f64::ANY.prop_map(Number::Real)
    ];
    (0..24u8, task, vec(value(), 0..6), number, "(?s).{0,8}")
        .prop_map(|(kind, task, values, number, text)| Step { kind, task, values, number, text })
}

pub fn play(steps: &[Step], sink: &mut impl Sink) {
    for Step { kind, task, values, number, text } in steps {
        let args = &Vec::from_iter(values.iter().zip(0..).map(|(&value, key)| Arg::new(Key(key), value)));
        let Task { thread, label, start, end, ending, .. } = *task;
        let process = ProcessKey(0);
        let scope = [Scope::Global, Scope::Process(process), Scope::Thread(thread)][label.0 as usize];
        let frame_type = [FrameType::Slow, FrameType::Good, FrameType::Fast][label.0 as usize];
        match kind {
            0 => sink.frame(&Frame { thread, label, number: end.0, start, end, frame_type, ending, args }),
            1 => sink.marker(&Marker { scope, label, time: end, args }),
            2 => sink.metadata(&Marker { scope, label, time: end, args }),
            3 => sink.counter(&Counter { process, label, time: end, value: *number }),
            4 => sink.stall(thread, start, end),
            5 => sink.paused(start, end),
            6 => sink.gap(&Gap::Lost { events: end.0, reason: text.clone() }),
            7 => sink.process(process, 100, text),
            8 => sink.thread(thread, process, 100 + thread.0, text),
            9 => sink.thread_ended(thread),
            10..12 => {
                let (weight, stack) = (task.in_children, &STACK[values.len() % 4..]);
                sink.sample(&Sample { thread, time: end, weight, blocked: task.recursive, stack });
            }
            12..17 => sink.task(&Task { args, ..*task }),
            _ => sink.task(task),
        }
    }
}

/// The calls that reading gives, after those of `introduce`.
fn read_back(format: Format, record: impl FnOnce(&mut Writer)) -> Vec<String> {
    let (mut calls, completeness) = Log::of(&fs::read(write(format, record)).unwrap()).unwrap();
    assert_eq!(completeness, Completeness::Whole);
    let introductions = calls_of(introduce);
    let rest = calls.split_off(introductions.len());
    assert_eq!(calls, introductions);
    rest
}

fn calls_of(record: impl FnOnce(&mut Log)) -> Vec<String> {
    let mut log = Log::default();
    record(&mut log);
    log.0
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn any_recording_comes_back_unchanged(steps in vec(step(), 0..80), format in select(&FORMATS)) {
        prop_assert_eq!(read_back(format, |writer| play(&steps, writer)), calls_of(|log| play(&steps, log)));
    }
}

#[test]
fn many_blocks_come_back_in_order_and_small() {
    fn record(sink: &mut impl Sink) {
        for call in 0..150_000 {
            let (start, thread) = (call * 1000, ThreadKey(call as u32 / 777 % 2));
            let inner = task(INNER, start + 1 + call % 200, start + 300 + call * 7 % 400);
            sink.task(&Task { thread, ..inner });
            sink.task(&Task { thread, in_children: inner.duration(), ..task(OUTER, start, start + 900) });
        }
    }
    assert!(read_back(Format::Perfetto, record) == calls_of(record));
    assert!(fs::metadata(write(Format::Perfetto, record)).unwrap().len() <= 12 * 300_000);
}

#[test]
fn a_tee_gives_both_sinks_everything() {
    let mut tee = (Log::default(), Log::default());
    introduce(&mut tee);
    assert_eq!([tee.0.0, tee.1.0], [calls_of(introduce), calls_of(introduce)]);
}

#[test]
fn what_is_summed_takes_no_room_and_stays_exact() {
    let hidden = |call: u64| Task { placement: Placement::Hidden, ..task(INNER, call, call + call % 5000) };
    let big = Number::from(u64::MAX);
    let record = |writer: &mut Writer| {
        for call in 0..100_000 {
            writer.task(&hidden(call));
            writer.histogram(PAINT, &[(big, big), (Number::Real(0.5), Number::Real(0.25))]);
            writer.unmatched_ends(OUTER, 1);
        }
    };
    let expected = calls_of(|log| {
        let mut stats = TaskStats::default();
        (0..100_000).for_each(|call| stats.add(&hidden(call)));
        log.hidden_tasks(INNER, &stats);
        let sum = Number::Integer(100_000 * i128::from(u64::MAX));
        log.histogram(PAINT, &[(Number::Real(0.5), Number::Real(25_000.0)), (big, sum)]);
        log.unmatched_ends(OUTER, 100_000);
    });
    for format in FORMATS {
        assert_eq!(read_back(format, record), expected);
        assert!(fs::metadata(write(format, record)).unwrap().len() < 10_000);
    }
}
