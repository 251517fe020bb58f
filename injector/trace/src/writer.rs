//! The sink that writes a trace file.

mod totals;

use std::borrow::Cow;
use std::fs::File;

use totals::Totals;

use crate::output::Output;
use crate::record::Record;
use crate::stacks::Stacks;
use crate::{
    Counter, Error, Frame, FunctionKey, Gap, Key, Label, Marker, Number, Placement, ProcessKey, RunInfo,
    Sample, Sink, Task, TaskStats, ThreadKey, Timestamp, json, perfetto,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Perfetto,
    ChromeJson,
}

/// Writes a recording as it arrives. After a write error it goes on accepting events, and drops them.
/// Dropping it without [`finish`](Writer::finish) leaves a trace that is cut short at the last flush.
pub struct Writer {
    encoder: Encoder,
    totals: Totals,
    stacks: Stacks,
}

enum Encoder {
    Perfetto(Box<perfetto::Encoder>),
    Json(Box<json::Encoder>),
}

/// The encoders have the same methods. A `match` lets a task's encoding be inlined, where `dyn` would not.
macro_rules! encode {
    ($encoder:expr, $($call:tt)*) => {
        match $encoder {
            Encoder::Perfetto(encoder) => encoder.$($call)*,
            Encoder::Json(encoder) => encoder.$($call)*,
        }
    };
}

impl Writer {
    /// Starts a trace in `file`, which must be empty.
    pub fn new(file: File, format: Format) -> Writer {
        let output = Output::new(file);
        let encoder = match format {
            Format::Perfetto => Encoder::Perfetto(Box::new(perfetto::Encoder::new(output))),
            Format::ChromeJson => Encoder::Json(Box::new(json::Encoder::new(output))),
        };
        Writer { encoder, totals: Totals::default(), stacks: Stacks::default() }
    }

    /// Moves compression to worker threads, each of which first calls `on_start`. They may be given the
    /// lowest priority: the writer never waits for them, but does what they are late with itself.
    pub fn with_workers(mut self, on_start: fn()) -> Writer {
        if let Encoder::Perfetto(encoder) = &mut self.encoder {
            encoder.start_workers(on_start);
        }
        self
    }

    /// Whether a write has failed. [`finish`](Writer::finish) says why.
    pub fn failed(&self) -> bool {
        encode!(&self.encoder, output().failed())
    }

    /// Puts all that has arrived into the file.
    pub fn flush(&mut self) {
        self.write_totals();
        encode!(&mut self.encoder, flush());
    }

    /// Completes the trace, and returns its size in bytes.
    pub fn finish(mut self) -> Result<u64, Error> {
        self.write_totals();
        self.record(Record::Footer);
        Ok(encode!(self.encoder, finish()).finish()?)
    }

    fn write_totals(&mut self) {
        std::mem::take(&mut self.totals).into_records().for_each(|record| self.record(record));
    }

    fn record(&mut self, record: Record) {
        encode!(&mut self.encoder, record(&record));
    }
}

#[deny(clippy::missing_trait_methods)]
impl Sink for Writer {
    fn begin(&mut self, run: &RunInfo) {
        self.record(Record::Run(Cow::Borrowed(run)));
        self.flush();
    }

    fn process(&mut self, process: ProcessKey, pid: u32, name: &str) {
        self.record(Record::Process { process, pid, name: name.into() });
    }

    fn thread(&mut self, thread: ThreadKey, process: ProcessKey, tid: u32, name: &str) {
        self.record(Record::Thread { thread, process, tid, name: name.into() });
    }

    fn thread_ended(&mut self, thread: ThreadKey) {
        self.record(Record::ThreadEnded(thread));
    }

    fn label(&mut self, label: Label, name: &str, domain: &str) {
        self.record(Record::Label { label, name: name.into(), domain: domain.into() });
    }

    fn key(&mut self, key: Key, name: &str) {
        self.record(Record::Key { key, name: name.into() });
    }

    fn function(&mut self, function: FunctionKey, name: &str, module: &str, in_program: bool) {
        self.record(Record::Function { function, name: name.into(), module: module.into(), in_program });
    }

    fn sample(&mut self, sample: &Sample) {
        let (stack, is_new) = self.stacks.number(sample.stack);
        if is_new {
            self.record(Record::Stack(sample.stack.into()));
        }
        encode!(&mut self.encoder, sample(sample, stack));
    }

    #[inline]
    fn task(&mut self, task: &Task) {
        if task.placement == Placement::Hidden {
            self.totals.hidden_tasks(task.label).add(task);
        } else {
            encode!(&mut self.encoder, task(task));
        }
    }

    fn hidden_tasks(&mut self, label: Label, stats: &TaskStats) {
        self.totals.hidden_tasks(label).merge(stats);
    }

    fn frame(&mut self, frame: &Frame) {
        encode!(&mut self.encoder, frame(frame));
    }

    fn marker(&mut self, marker: &Marker) {
        encode!(&mut self.encoder, marker(marker));
    }

    fn metadata(&mut self, metadata: &Marker) {
        encode!(&mut self.encoder, metadata(metadata));
    }

    fn counter(&mut self, counter: &Counter) {
        encode!(&mut self.encoder, counter(counter));
    }

    fn histogram(&mut self, label: Label, points: &[(Number, Number)]) {
        self.totals.add_histogram(label, points);
        if self.totals.is_full() {
            self.write_totals();
        }
    }

    fn unmatched_ends(&mut self, label: Label, count: u64) {
        self.totals.add_unmatched_ends(label, count);
    }

    fn paused(&mut self, start: Timestamp, end: Timestamp) {
        self.record(Record::Paused { start, end });
    }

    fn stall(&mut self, thread: ThreadKey, start: Timestamp, end: Timestamp) {
        self.record(Record::Stall { thread, start, end });
    }

    fn gap(&mut self, gap: &Gap) {
        self.record(Record::Gap(Cow::Borrowed(gap)));
    }
}
