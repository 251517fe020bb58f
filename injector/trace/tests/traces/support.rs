use std::fmt::Debug;

use itt_trace::*;
use proptest::test_runner::{Config, RngSeed};
use tempfile::NamedTempFile;

pub const FORMATS: [Format; 2] = [Format::Perfetto, Format::ChromeJson];
pub const MAIN: ThreadKey = ThreadKey(0);
pub const WORKER: ThreadKey = ThreadKey(1);
pub const OUTER: Label = Label(0);
pub const INNER: Label = Label(1);
pub const PAINT: Label = Label(2);
pub const STACK: [FunctionKey; 3] = [FunctionKey(0), FunctionKey(1), FunctionKey(2)];
/// Ten days of uptime: a time in microseconds then needs all the digits of a double.
pub const BOOT: u64 = 864_000_000_000_001;

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A process with two threads, three labels, three functions and the keys `k0` to `k19`.
pub fn introduce(sink: &mut impl Sink) {
    let rules = vec![RulesSource { name: "a.toml".into(), text: "[[task]]\n".into() }];
    sink.begin(&RunInfo {
        hook_cost_ns: 17,
        tool_version: "1.0".into(),
        command: vec!["./app".into(), "\"é\n".into()],
        rules,
    });
    sink.process(ProcessKey(0), 100, "app");
    sink.thread(MAIN, ProcessKey(0), 100, "main");
    sink.thread(WORKER, ProcessKey(0), 101, "worker");
    sink.label(OUTER, "outer", "game");
    sink.label(INNER, "inner", "db");
    sink.label(PAINT, "paint", "game");
    sink.function(FunctionKey(0), "nanosleep", "libc.so.6", false);
    sink.function(FunctionKey(1), "load", "app", true);
    sink.function(FunctionKey(2), "main", "app", true);
    (0..20).for_each(|number| sink.key(Key(number), &format!("k{number}")));
}

pub fn at(nanoseconds: u64) -> Timestamp {
    Timestamp(BOOT + nanoseconds)
}

pub fn task(label: Label, start: u64, end: u64) -> Task<'static> {
    Task {
        thread: MAIN,
        label,
        start: at(start),
        end: at(end),
        in_children: Nanos(0),
        recursive: false,
        placement: Placement::Thread,
        ending: Ending::Returned,
        slow: false,
        args: &[],
    }
}

pub fn frame(number: u64, start: u64, end: u64) -> Frame<'static> {
    let (frame_type, ending) = (FrameType::Good, Ending::Returned);
    Frame {
        thread: MAIN,
        label: PAINT,
        number,
        start: at(start),
        end: at(end),
        frame_type,
        ending,
        args: &[],
    }
}

/// A writer that has been through `introduce`.
pub fn start(format: Format) -> (NamedTempFile, Writer) {
    let file = NamedTempFile::new().unwrap();
    let mut writer = Writer::new(file.reopen().unwrap(), format).with_workers(|| {});
    introduce(&mut writer);
    (file, writer)
}

pub fn write(format: Format, record: impl FnOnce(&mut Writer)) -> NamedTempFile {
    let (file, mut writer) = start(format);
    record(&mut writer);
    assert_eq!(writer.finish().unwrap(), file.as_file().metadata().unwrap().len());
    file
}

/// Notes every call as a line of text.
#[derive(Default)]
pub struct Log(pub Vec<String>);

impl Log {
    pub fn of(bytes: &[u8]) -> Result<(Vec<String>, Completeness), Error> {
        let mut log = Log::default();
        read_from(bytes, &mut log).map(|completeness| (log.0, completeness))
    }

    fn note(&mut self, call: impl Debug) {
        self.0.push(format!("{call:?}"));
    }
}

macro_rules! note_calls {
    ($($method:ident($($argument:ident: $type:ty),*);)*) => {$(
        fn $method(&mut self, $($argument: $type),*) {
            self.note((stringify!($method), $($argument),*));
        }
    )*};
}

#[deny(clippy::missing_trait_methods)]
impl Sink for Log {
    note_calls! {
        begin(run: &RunInfo);
        process(process: ProcessKey, pid: u32, name: &str);
        thread(thread: ThreadKey, process: ProcessKey, tid: u32, name: &str);
        thread_ended(thread: ThreadKey);
        label(label: Label, name: &str, domain: &str);
        key(key: Key, name: &str);
        function(function: FunctionKey, name: &str, module: &str, in_program: bool);
        sample(sample: &Sample);
        task(task: &Task);
        hidden_tasks(label: Label, stats: &TaskStats);
        frame(frame: &Frame);
        marker(marker: &Marker);
        metadata(metadata: &Marker);
        counter(counter: &Counter);
        histogram(label: Label, points: &[(Number, Number)]);
        unmatched_ends(label: Label, count: u64);
        paused(start: Timestamp, end: Timestamp);
        stall(thread: ThreadKey, start: Timestamp, end: Timestamp);
        gap(gap: &Gap);
    }
}
