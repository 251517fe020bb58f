//! Makes traces whose answers are known.

use itt_analysis::{Options, Report, analyse};
use itt_trace::*;
use tempfile::TempPath;

pub const MS: u64 = 1_000_000;
pub const MAIN: ThreadKey = ThreadKey(0);
pub const WORKER: ThreadKey = ThreadKey(1);
pub const DRAW: Label = Label(0);
pub const LOAD: Label = Label(1);
pub const TICK: Label = Label(2);

const FUNCTIONS: [&str; 8] =
    ["main", "draw", "load", "unzip", "join", "usleep", "nanosleep", "pthread_cond_wait"];

pub fn introduce(sink: &mut impl Sink) {
    sink.begin(&RunInfo {
        command: vec!["./app".into(), "-v".into()],
        hook_cost_ns: 4,
        ..RunInfo::default()
    });
    sink.process(ProcessKey(0), 100, "app");
    sink.thread(MAIN, ProcessKey(0), 100, "main");
    sink.thread(WORKER, ProcessKey(0), 101, "worker");
    for (label, name) in [(DRAW, "draw"), (LOAD, "load"), (TICK, "tick")] {
        sink.label(label, name, "game");
    }
    sink.key(Key(0), "level");
    for (key, name) in (0..).zip(FUNCTIONS) {
        let in_program = key < 5;
        sink.function(FunctionKey(key), name, if in_program { "app" } else { "libc.so.6" }, in_program);
    }
}

/// A trace of the introductions and whatever `record` adds.
pub fn trace_as(format: Format, record: impl FnOnce(&mut Writer)) -> TempPath {
    let (file, path) = tempfile::NamedTempFile::new().unwrap().into_parts();
    let mut writer = Writer::new(file, format);
    introduce(&mut writer);
    record(&mut writer);
    writer.finish().unwrap();
    path
}

pub fn trace(record: impl FnOnce(&mut Writer)) -> TempPath {
    trace_as(Format::Perfetto, record)
}

pub fn report_with(options: Options, record: impl FnOnce(&mut Writer)) -> Report {
    analyse(&*trace(record), &options).unwrap()
}

pub fn report(record: impl FnOnce(&mut Writer)) -> Report {
    report_with(Options::default(), record)
}

pub fn task(label: Label, start: u64, end: u64) -> Task<'static> {
    Task {
        thread: MAIN,
        label,
        start: Timestamp(start),
        end: Timestamp(end),
        in_children: Nanos(0),
        recursive: false,
        placement: Placement::Thread,
        ending: Ending::Returned,
        slow: false,
        args: &[],
    }
}

pub fn frame(number: u64, start: u64, end: u64, frame_type: FrameType) -> Frame<'static> {
    let (start, end) = (Timestamp(start), Timestamp(end));
    Frame { thread: MAIN, label: TICK, number, start, end, frame_type, ending: Ending::Returned, args: &[] }
}

/// Samples once a millisecond. The stack is outermost first, and blocked if it ends in the C library.
pub fn sample(sink: &mut impl Sink, thread: ThreadKey, start: u64, end: u64, stack: &str) {
    let key = |name| FunctionKey(FUNCTIONS.iter().position(|&known| known == name).unwrap() as u32);
    let stack: Vec<_> = stack.rsplit(' ').map(key).collect();
    for time in (start / MS + 1..=end / MS).map(|tick| Timestamp(tick * MS)) {
        sink.sample(&Sample { thread, time, weight: Nanos(MS), blocked: stack[0].0 >= 5, stack: &stack });
    }
}
