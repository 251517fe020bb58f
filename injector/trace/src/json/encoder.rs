//! Turns events into lines of JSON.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::profiles::Profiles;
use super::{CUT_SHORT, HEADER, Private, TRAILER};
use crate::output::Output;
use crate::record::Record;
use crate::{
    Arg, Counter, Ending, FORMAT_VERSION, Frame, Label, Marker, Number, Placement, ProcessKey, Sample, Scope,
    Task, ThreadKey, Timestamp, names,
};

const BLOCK_BYTES: usize = 256 << 10;

pub struct Encoder {
    output: Output,
    text: Text,
    /// The name and domain of each label.
    labels: Vec<(String, String)>,
    keys: Vec<String>,
    pids: FxHashMap<ProcessKey, u32>,
    /// Kept after a thread has ended, because a late task has to repeat them.
    thread_ids: FxHashMap<ThreadKey, (u32, u32)>,
    profiles: Profiles,
    async_slices: u64,
}

/// The members that every event has.
#[derive(Clone, Copy)]
struct Header<'a> {
    name: &'a str,
    domain: &'a str,
    pid_and_tid: (u32, u32),
    time: Timestamp,
}

/// An argument that the encoder adds itself.
#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
enum BuiltIn {
    Text(&'static str),
    Number(u64),
    Bool(bool),
}

impl Encoder {
    pub fn new(mut output: Output) -> Encoder {
        output.end_provisionally_with(CUT_SHORT.as_bytes());
        output.write(format!("{HEADER}{FORMAT_VERSION}}},\n").as_bytes());
        Encoder {
            output,
            text: Text::default(),
            labels: Vec::new(),
            keys: Vec::new(),
            pids: FxHashMap::default(),
            thread_ids: FxHashMap::default(),
            profiles: Profiles::default(),
            async_slices: 0,
        }
    }

    pub fn output(&self) -> &Output {
        &self.output
    }

    pub fn flush(&mut self) {
        self.output.write(&self.text.0);
        self.text.0.clear();
    }

    pub fn finish(mut self) -> Output {
        self.output.write_last(&self.text.0);
        self.output
    }

    fn end_event(&mut self) {
        if self.text.0.len() >= BLOCK_BYTES {
            self.flush();
        }
    }

    pub fn record(&mut self, record: &Record) {
        match *record {
            Record::Process { process, pid, ref name } => {
                self.pids.insert(process, pid);
                self.text.naming("process_name", (pid, pid), name);
            }
            Record::Thread { thread, process, tid, ref name } => {
                let ids = (self.pids.get(&process).copied().unwrap_or(tid), tid);
                self.thread_ids.insert(thread, ids);
                self.text.naming("thread_name", ids, name);
            }
            Record::Label { ref name, ref domain, .. } => {
                self.labels.push((name.to_string(), domain.to_string()))
            }
            Record::Key { ref name, .. } => self.keys.push(name.to_string()),
            Record::Function { ref name, ref module, .. } => self.profiles.add_function(name, module),
            Record::Paused { start, end } => {
                let pid_and_tid = self.ids(Scope::Global);
                for (time, value) in [(start, 1), (end, 0)] {
                    let header = Header { name: names::PAUSED, domain: names::OWN_DOMAIN, pid_and_tid, time };
                    self.text.plot(header, Number::Integer(value)).close();
                }
            }
            Record::Stall { thread, start, end } => {
                let pid_and_tid = self.ids(Scope::Thread(thread));
                let header =
                    Header { name: names::STALL, domain: names::OWN_DOMAIN, pid_and_tid, time: start };
                self.async_slices += 1;
                self.text.async_slice(header, end, self.async_slices, |_| {});
            }
            _ => {}
        }
        self.text.raw(r#"{"ph":"M","pid":0,"tid":0,"name":"itt-inject","itt_record":"#).value(record);
        if let Record::Footer = record {
            self.text.raw("}\n").raw(TRAILER).raw("\n");
        } else {
            self.text.close();
            self.end_event();
        }
    }

    pub fn task(&mut self, task: &Task) {
        let &Task { thread, label, recursive, placement, ending, slow, .. } = task;
        let (duration, in_children) = (task.duration().0, task.in_children.0);
        let private = match (placement, ending, recursive || slow) {
            (Placement::Thread, Ending::Returned, false) => Private::Call(thread, label, in_children),
            _ => Private::Task { thread, label, duration, in_children, recursive, placement, ending, slow },
        };
        let built_in = [ended(ending), slow.then_some((names::SLOW, BuiltIn::Bool(true)))];
        let header = header(&self.labels, label, self.ids(Scope::Thread(thread)), task.start);
        let details = |text: &mut Text| {
            text.args(&self.keys, task.args, &built_in).private(&private);
        };
        if placement == Placement::Thread {
            details(self.text.open("X", header).raw(r#","dur":"#).microseconds(duration));
            self.text.close();
        } else {
            self.async_slices += 1;
            self.text.async_slice(header, task.end, self.async_slices, details);
        }
        self.end_event();
    }

    pub fn frame(&mut self, frame: &Frame) {
        let &Frame { thread, label, number, frame_type, ending, .. } = frame;
        let duration = frame.duration().0;
        let built_in = [
            ended(ending),
            Some((names::FRAME, BuiltIn::Number(number))),
            Some((names::FRAME_TYPE, BuiltIn::Text(frame_type.name()))),
        ];
        let header = header(&self.labels, label, self.ids(Scope::Thread(thread)), frame.start);
        self.async_slices += 1;
        self.text.async_slice(header, frame.end, self.async_slices, |text| {
            let private = Private::Frame { thread, label, duration, number, frame_type, ending };
            text.args(&self.keys, frame.args, &built_in).private(&private);
        });
        self.text.plot(Header { name: &names::frame_time(header.name), ..header }, duration.into()).close();
        self.end_event();
    }

    pub fn sample(&mut self, sample: &Sample, stack: u64) {
        let &Sample { thread, time, weight, blocked, .. } = sample;
        let pid_and_tid = self.ids(Scope::Thread(thread));
        let header = |name| Header { name, domain: names::OWN_DOMAIN, pid_and_tid, time };
        if let Some(data) = self.profiles.opening(sample) {
            self.text.profile(header("Profile"), thread, &data).close();
        }
        let private = Private::Sample { thread, weight: weight.0, blocked, stack };
        self.text
            .profile(header("ProfileChunk"), thread, &self.profiles.chunk(sample))
            .private(&private)
            .close();
        self.end_event();
    }

    pub fn marker(&mut self, marker: &Marker) {
        self.instant(marker, Private::Marker(marker.scope, marker.label));
    }

    pub fn metadata(&mut self, metadata: &Marker) {
        self.instant(metadata, Private::Metadata(metadata.scope, metadata.label));
    }

    fn instant(&mut self, marker: &Marker, private: Private) {
        let scope = match marker.scope {
            Scope::Global => r#","s":"g""#,
            Scope::Process(_) => r#","s":"p""#,
            Scope::Thread(_) => r#","s":"t""#,
        };
        let header = header(&self.labels, marker.label, self.ids(marker.scope), marker.time);
        self.text.open("i", header).raw(scope).args(&self.keys, marker.args, &[]).private(&private).close();
        self.end_event();
    }

    pub fn counter(&mut self, counter: &Counter) {
        let &Counter { process, label, time, value } = counter;
        let header = header(&self.labels, label, self.ids(Scope::Process(process)), time);
        self.text.plot(header, value).private(&Private::Counter(process, label, value)).close();
        self.end_event();
    }

    /// Every event needs a process, so global ones get the first.
    fn ids(&self, scope: Scope) -> (u32, u32) {
        let main_thread = |process| self.pids.get(&process).map(|&pid| (pid, pid));
        match scope {
            Scope::Global => main_thread(ProcessKey(0)),
            Scope::Process(process) => main_thread(process),
            Scope::Thread(thread) => self.thread_ids.get(&thread).copied(),
        }
        .unwrap_or_default()
    }
}

fn header(labels: &[(String, String)], label: Label, pid_and_tid: (u32, u32), time: Timestamp) -> Header<'_> {
    let (name, domain) = labels.get(label.0 as usize).map_or(("", ""), |(name, domain)| (name, domain));
    Header { name, domain, pid_and_tid, time }
}

fn ended(ending: Ending) -> Option<(&'static str, BuiltIn)> {
    ending.name().map(|name| (names::ENDED, BuiltIn::Text(name)))
}

/// Lines that are not yet in the file.
#[derive(Default)]
struct Text(Vec<u8>);

impl Text {
    #[inline]
    fn raw(&mut self, text: &str) -> &mut Text {
        self.0.extend_from_slice(text.as_bytes());
        self
    }

    fn value(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Text {
        serde_json::to_writer(&mut self.0, value).expect("events are plain data");
        self
    }

    fn microseconds(&mut self, nanoseconds: u64) -> &mut Text {
        let digit = |unit| b'0' + (nanoseconds / unit % 10) as u8;
        self.value(&(nanoseconds / 1000)).0.extend([b'.', digit(100), digit(10), digit(1)]);
        self
    }

    fn ids(&mut self, (pid, tid): (u32, u32)) -> &mut Text {
        self.raw(r#","pid":"#).value(&pid).raw(r#","tid":"#).value(&tid)
    }

    fn open(&mut self, phase: &str, header: Header) -> &mut Text {
        self.raw(r#"{"ph":""#).raw(phase).raw(r#"","name":"#).value(header.name);
        self.raw(r#","cat":"#).value(header.domain).ids(header.pid_and_tid);
        self.raw(r#","ts":"#).microseconds(header.time.0)
    }

    fn close(&mut self) {
        self.raw("},\n");
    }

    fn private(&mut self, private: &Private) -> &mut Text {
        self.raw(r#","itt":"#).value(private)
    }

    /// The captured arguments come first, and `itt_keys` has their keys.
    fn args(&mut self, keys: &[String], args: &[Arg], built_in: &[Option<(&str, BuiltIn)>]) -> &mut Text {
        let mut separator = r#","args":{"#;
        for arg in args {
            let key = keys.get(arg.key.0 as usize).map_or("", |key| key);
            self.raw(std::mem::replace(&mut separator, ",")).value(key).raw(":").value(arg);
        }
        for (key, value) in built_in.iter().flatten() {
            self.raw(std::mem::replace(&mut separator, ",")).value(key).raw(":").value(value);
        }
        self.raw(if separator == "," { "}" } else { "" });
        for (index, arg) in args.iter().enumerate() {
            self.raw(if index == 0 { r#","itt_keys":["# } else { "," }).value(&arg.key);
        }
        self.raw(if args.is_empty() { "" } else { "]" })
    }

    fn naming(&mut self, what: &str, pid_and_tid: (u32, u32), name: &str) {
        // Perfetto counts an empty name as an error.
        if name.is_empty() {
            return;
        }
        self.raw(r#"{"ph":"M","name":"#).value(what).ids(pid_and_tid);
        self.raw(r#","args":{"name":"#).value(name).raw("}").close();
    }

    /// A slice that may overlap others. Viewers find a lane for it.
    fn async_slice(&mut self, header: Header, end: Timestamp, id: u64, details: impl FnOnce(&mut Text)) {
        details(self.open("b", header).id(id));
        self.close();
        self.open("e", Header { time: end, ..header }).id(id).close();
    }

    fn id(&mut self, id: u64) -> &mut Text {
        self.raw(r#","id2":{"local":""#).value(&id).raw(r#""}"#)
    }

    fn profile(&mut self, header: Header, thread: ThreadKey, data: &impl Serialize) -> &mut Text {
        self.open("P", header).raw(r#","id":"#).value(&format!("{:#x}", u64::from(thread.0) + 1));
        self.raw(r#","args":{"data":"#).value(data).raw("}")
    }

    fn plot(&mut self, header: Header, value: Number) -> &mut Text {
        // Viewers draw doubles, and take no name for one that is not finite.
        let value = Some(value.to_f64()).filter(|value| value.is_finite()).unwrap_or(0.0);
        self.open("C", header).raw(r#","args":{"value":"#).value(&value).raw("}")
    }
}
