//! The sink that writes a row of CSV for each event on the timeline.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};

use itt_trace::{
    Arg, Counter, Frame, FunctionKey, Label, Marker, ProcessKey, Sample, Scope, Sink, Task, ThreadKey,
    Timestamp, Value,
};
use rustc_hash::FxHashMap;

const COLUMNS: [&str; 12] = [
    "kind",
    "name",
    "domain",
    "pid",
    "tid",
    "start_ns",
    "duration_ns",
    "self_ns",
    "frame",
    "frame_type",
    "ended",
    "value",
];

/// After a write error it goes on accepting events, and drops them.
pub struct CsvWriter<W: Write> {
    out: csv::Writer<W>,
    error: Option<csv::Error>,
    key_count: usize,
    labels: Vec<[String; 2]>,
    functions: Vec<String>,
    pids: FxHashMap<ProcessKey, u32>,
    threads: FxHashMap<ThreadKey, (ProcessKey, u32)>,
}

#[derive(Default)]
struct Row<'a> {
    duration_ns: Option<u64>,
    self_ns: Option<u64>,
    frame: Option<u64>,
    frame_type: &'a str,
    ended: Option<&'a str>,
    value: String,
    args: &'a [Arg<'a>],
}

impl<W: Write> CsvWriter<W> {
    /// Each of the trace's `keys` gets a column, `args.KEY`.
    pub fn new(out: W, keys: &[String]) -> CsvWriter<W> {
        let mut out = csv::Writer::from_writer(out);
        let captures = keys.iter().map(|key| inert(&format!("args.{key}")));
        let error = out.write_record(COLUMNS.map(String::from).into_iter().chain(captures)).err();
        let (labels, functions, pids, threads) = Default::default();
        CsvWriter { out, error, key_count: keys.len(), labels, functions, pids, threads }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.error.map_or_else(|| self.out.flush(), |error| Err(error.into()))
    }

    /// An event without a label has no name or domain.
    fn write(&mut self, kind: &str, label: Option<Label>, scope: Scope, start: Timestamp, row: Row) {
        let (process, tid) = match scope {
            Scope::Global => (None, None),
            Scope::Process(process) => (Some(process), None),
            Scope::Thread(thread) => self.threads.get(&thread).copied().unzip(),
        };
        let [name, domain] =
            label.map_or(["", ""], |label| self.labels[label.0 as usize].each_ref().map(|text| &**text));
        let fields: [Cow<str>; COLUMNS.len()] = [
            kind.into(),
            name.into(),
            domain.into(),
            cell(process.and_then(|process| self.pids.get(&process))),
            cell(tid),
            cell(Some(start.0)),
            cell(row.duration_ns),
            cell(row.self_ns),
            cell(row.frame),
            row.frame_type.into(),
            row.ended.unwrap_or_default().into(),
            row.value.into(),
        ];
        let captures = (0..self.key_count)
            .map(|key| cell(row.args.iter().rfind(|arg| arg.key.0 as usize == key).map(captured)));
        if self.error.is_none() {
            let mut cells = fields.into_iter().chain(captures);
            let written = cells.try_for_each(|cell| self.out.write_field(&*cell));
            self.error = written.and_then(|()| self.out.write_record(None::<&str>)).err();
        }
    }

    fn instant(&mut self, kind: &str, marker: &Marker) {
        self.write(
            kind,
            Some(marker.label),
            marker.scope,
            marker.time,
            Row { args: marker.args, ..Row::default() },
        );
    }
}

fn cell(value: Option<impl Display>) -> Cow<'static, str> {
    value.map_or("".into(), |value| value.to_string().into())
}

fn captured(arg: &Arg) -> String {
    match arg.value {
        Value::Signed(_) | Value::Real(_) => arg.to_string(),
        _ => inert(&arg.to_string()),
    }
}

/// Keeps a spreadsheet from taking the text for a formula, and a terminal from taking it for commands.
fn inert(text: &str) -> String {
    let is_formula =
        text.starts_with(['\t', '\r', '\n']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    let mut shown = String::from(if is_formula { "'" } else { "" });
    for character in text.chars() {
        match character {
            '\t' | '\r' | '\n' => shown.push(character),
            _ if character.is_control() => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    shown
}

impl<W: Write> Sink for CsvWriter<W> {
    fn process(&mut self, process: ProcessKey, pid: u32, _name: &str) {
        self.pids.insert(process, pid);
    }

    fn thread(&mut self, thread: ThreadKey, process: ProcessKey, tid: u32, _name: &str) {
        self.threads.insert(thread, (process, tid));
    }

    fn label(&mut self, _label: Label, name: &str, domain: &str) {
        self.labels.push([name, domain].map(inert));
    }

    fn function(&mut self, _function: FunctionKey, name: &str, _module: &str, _in_program: bool) {
        self.functions.push(name.into());
    }

    fn task(&mut self, task: &Task) {
        let (duration_ns, self_ns) = (Some(task.duration().0), Some(task.self_time().0));
        let row = Row { duration_ns, self_ns, ended: task.ending.name(), args: task.args, ..Row::default() };
        self.write("task", Some(task.label), Scope::Thread(task.thread), task.start, row);
    }

    fn frame(&mut self, frame: &Frame) {
        let row = Row {
            duration_ns: Some(frame.duration().0),
            frame: Some(frame.number),
            frame_type: frame.frame_type.name(),
            ended: frame.ending.name(),
            args: frame.args,
            ..Row::default()
        };
        self.write("frame", Some(frame.label), Scope::Thread(frame.thread), frame.start, row);
    }

    fn sample(&mut self, sample: &Sample) {
        let stack = sample.stack.iter().rev().map(|function| &*self.functions[function.0 as usize]);
        let value = inert(&Vec::from_iter(stack).join(";"));
        let start = sample.start();
        let row = Row { duration_ns: Some(sample.weight.0), value, ..Row::default() };
        self.write(
            if sample.blocked { "blocked sample" } else { "sample" },
            None,
            Scope::Thread(sample.thread),
            start,
            row,
        );
    }

    fn marker(&mut self, marker: &Marker) {
        self.instant("marker", marker);
    }

    fn metadata(&mut self, metadata: &Marker) {
        self.instant("metadata", metadata);
    }

    fn counter(&mut self, counter: &Counter) {
        let row = Row { value: counter.value.to_string(), ..Row::default() };
        self.write("counter", Some(counter.label), Scope::Process(counter.process), counter.time, row);
    }
}
