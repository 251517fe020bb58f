//! Turns events into packets. The decoder expects the fields in the order written here, and what varies
//! most comes last in a packet, where it compresses best.

use super::annotations::{self, Annotations};
use super::blocks::BlockWriter;
use super::fields::{PACKET, event, kind, packet, private, stats};
use super::heights::Heights;
use super::samples::Samples;
use super::sequence::{FIRST_ID, Names, SHARED_SEQUENCE, Sequence};
use super::tracks::{Graph, Row, Tracks, scope_track};
use super::wire::{Buffer, Encode};
use crate::output::Output;
use crate::record::Record;
use crate::{
    Counter, Frame, Gap, Label, LiveThreads, Marker, Number, Placement, Sample, Scope, Task, ThreadKey,
    Timestamp, names,
};

/// With more than this many numbers, a task's first packet could be too long for `ShortPackets`.
const MAX_SHORT_ARGS: usize = 4;

pub struct Encoder {
    blocks: BlockWriter,
    names: Names,
    tracks: Tracks,
    shared: Sequence,
    threads: LiveThreads<(Sequence, Heights)>,
    samples: Samples,
    lost_events: u64,
}

impl Encoder {
    pub fn new(output: Output) -> Encoder {
        let mut blocks = BlockWriter::new(output);
        Encoder {
            shared: Sequence::shared(&mut blocks.packets),
            blocks,
            names: Names::default(),
            tracks: Tracks::default(),
            threads: LiveThreads::default(),
            samples: Samples::default(),
            lost_events: 0,
        }
    }

    pub fn start_workers(&mut self, on_start: fn()) {
        self.blocks.start_workers(on_start);
    }

    pub fn output(&self) -> &Output {
        &self.blocks.output
    }

    pub fn flush(&mut self) {
        self.blocks.flush();
    }

    pub fn finish(mut self) -> Output {
        self.flush();
        self.blocks.output
    }

    pub fn record(&mut self, record: &Record) {
        let out = &mut self.blocks.packets;
        let json = serde_json::to_vec(record).expect("a record is plain data");
        out.message(PACKET, |out| out.bytes(private::RECORD, json));
        match *record {
            Record::Process { process, pid, ref name } => {
                self.tracks.describe_process(out, process, pid, name)
            }
            Record::Thread { thread, process, tid, ref name } => {
                self.tracks.describe_thread(out, thread, process, tid, name);
                self.threads.introduce(thread, || (Sequence::for_thread(out, thread), Heights::default()));
            }
            Record::ThreadEnded(thread) => {
                self.tracks.forget_thread(thread);
                self.threads.remove(thread);
            }
            Record::Label { ref name, ref domain, .. } => self.names.add_label(name, domain),
            Record::Key { ref name, .. } => self.names.add_key(name),
            Record::Function { function, ref name, ref module, .. } => {
                self.samples.describe_function(out, function, name, module)
            }
            Record::Paused { start, end } => {
                self.plot(Graph::Paused, start, Number::Integer(1), |_| {});
                self.plot(Graph::Paused, end, Number::ZERO, |_| {});
            }
            Record::Stall { thread, start, end } => self.stall(thread, start, end),
            Record::Gap(ref gap) => {
                if let Gap::Lost { events, .. } = **gap {
                    self.report_loss(events);
                }
            }
            _ => {}
        }
        self.blocks.end_event();
    }

    pub fn task(&mut self, task: &Task) {
        let (Placement::Thread, Some((sequence, heights))) =
            (task.placement, self.threads.get_mut(task.thread))
        else {
            return self.task_on_shared_sequence(task, 0);
        };
        if let tier @ 1.. = heights.tier(task.start, task.end) {
            return self.task_on_shared_sequence(task, tier);
        }
        let out = &mut self.blocks.packets;
        let annotations = task_annotations(task);
        sequence.intern_label(out, &self.names, task.label);
        if !annotations.is_empty() {
            sequence.intern_keys(out, &self.names, task.args);
        }
        if let Some(numbers) = annotations.only_numbers(MAX_SHORT_ARGS) {
            let mut short = out.short_packets();
            write_thread_task(&mut short, sequence, &self.names, task, |out| {
                annotations::write_numbers(out, numbers)
            });
            let size = short.len();
            out.keep(size);
        } else {
            write_thread_task(out, sequence, &self.names, task, |out| annotations.write(out));
        }
        self.blocks.end_event();
    }

    #[inline(never)]
    fn task_on_shared_sequence(&mut self, task: &Task, tier: u32) {
        let scope = Scope::Thread(task.thread);
        let (kind, track) = match task.placement {
            Placement::Thread if tier > 0 => {
                (kind::THREAD_TASK, self.lane(Row::OuterCalls(task.thread, tier), task.start, task.end))
            }
            Placement::Thread | Placement::Hidden => (kind::THREAD_TASK, scope_track(scope)),
            Placement::Fiber => (kind::FIBER_TASK, self.lane(Row::Fibers(task.thread), task.start, task.end)),
            Placement::Paired => {
                let row = Row::PairedTasks { domain: self.names.domain_of(task.label) };
                (kind::PAIRED_TASK, self.lane(row, task.start, task.end))
            }
        };
        let begin = Header { event_type: event::BEGIN, track, time: task.start };
        self.labelled_event(begin, kind, scope, task.label, task_annotations(task));
        self.end_slice(track, task.end, |out| write_nesting(out, task));
        self.blocks.end_event();
    }

    pub fn frame(&mut self, frame: &Frame) {
        let track = self.lane(Row::Frames(frame.label), frame.start, frame.end);
        let annotations = Annotations {
            args: frame.args,
            ending: frame.ending,
            slow: false,
            frame: Some((frame.number, frame.frame_type)),
        };
        let begin = Header { event_type: event::BEGIN, track, time: frame.start };
        self.labelled_event(begin, kind::FRAME, Scope::Thread(frame.thread), frame.label, annotations);
        self.end_slice(track, frame.end, |_| {});
        self.plot(Graph::FrameTime(frame.label), frame.start, frame.duration().0.into(), |_| {});
        self.blocks.end_event();
    }

    pub fn sample(&mut self, sample: &Sample, stack: u64) {
        self.samples.write(&mut self.blocks.packets, sample, stack, self.tracks.pid_and_tid(sample.thread));
        self.blocks.end_event();
    }

    pub fn marker(&mut self, marker: &Marker) {
        self.instant(kind::MARKER, marker);
    }

    pub fn metadata(&mut self, metadata: &Marker) {
        self.instant(kind::METADATA, metadata);
    }

    fn instant(&mut self, kind: u64, marker: &Marker) {
        let header =
            Header { event_type: event::INSTANT, track: scope_track(marker.scope), time: marker.time };
        let annotations = Annotations { args: marker.args, ..Annotations::NONE };
        self.labelled_event(header, kind, marker.scope, marker.label, annotations);
        self.blocks.end_event();
    }

    pub fn counter(&mut self, counter: &Counter) {
        self.plot(Graph::Counter(counter.process, counter.label), counter.time, counter.value, |out| {
            write_origin(out, kind::COUNTER, Scope::Process(counter.process));
            out.id(private::LABEL, counter.label.0.into());
            if let Number::Integer(integer) = counter.value
                && i64::try_from(integer).is_err()
            {
                out.bytes(private::WIDE_INTEGER, integer.to_le_bytes());
            }
        });
        self.blocks.end_event();
    }

    fn stall(&mut self, thread: ThreadKey, start: Timestamp, end: Timestamp) {
        let track = self.lane(Row::Stalls(thread), start, end);
        let name = |out: &mut Buffer| {
            out.bytes(event::CATEGORY, names::OWN_DOMAIN);
            out.bytes(event::NAME, names::STALL);
        };
        Header { event_type: event::BEGIN, track, time: start }.write(&mut self.blocks.packets, name, |_| {});
        self.end_slice(track, end, |_| {});
    }

    /// Sets the statistic behind the Perfetto UI's warning about data loss.
    fn report_loss(&mut self, events: u64) {
        self.lost_events = self.lost_events.saturating_add(events);
        self.blocks.packets.message(PACKET, |out| {
            out.id(packet::SEQUENCE, SHARED_SEQUENCE);
            out.message(packet::STATS, |out| {
                out.message(stats::BUFFER, |out| out.number(stats::WRITER_LOSS, self.lost_events));
            });
        });
    }

    fn lane(&mut self, row: Row, start: Timestamp, end: Timestamp) -> u64 {
        self.tracks.lane(&mut self.blocks.packets, &self.names, row, start, end)
    }

    fn labelled_event(
        &mut self,
        header: Header,
        kind: u64,
        scope: Scope,
        label: Label,
        annotations: Annotations,
    ) {
        let out = &mut self.blocks.packets;
        self.shared.intern_label(out, &self.names, label);
        self.shared.intern_keys(out, &self.names, annotations.args);
        let describe = |out: &mut Buffer| {
            write_label(out, &self.names, label);
            annotations.write(out);
        };
        header.write(out, describe, |out| write_origin(out, kind, scope));
    }

    fn end_slice(&mut self, track: u64, time: Timestamp, private: impl FnOnce(&mut Buffer)) {
        Header { event_type: event::END, track, time }.write(&mut self.blocks.packets, |_| {}, private);
    }

    fn plot(&mut self, graph: Graph, time: Timestamp, value: Number, private: impl FnOnce(&mut Buffer)) {
        let out = &mut self.blocks.packets;
        let track = self.tracks.graph(out, &self.names, graph);
        let write_value = |out: &mut Buffer| match value {
            Number::Integer(integer) if i64::try_from(integer).is_ok() => {
                out.number(event::INTEGER, integer as u64)
            }
            _ => out.real(event::REAL, value.to_f64()),
        };
        Header { event_type: event::COUNTER, track, time }.write(out, write_value, private);
    }
}

/// What every event on the shared sequence has.
struct Header {
    event_type: u64,
    track: u64,
    time: Timestamp,
}

impl Header {
    fn write(
        self,
        out: &mut Buffer,
        fill_event: impl FnOnce(&mut Buffer),
        private: impl FnOnce(&mut Buffer),
    ) {
        out.message(PACKET, |out| {
            out.id(packet::SEQUENCE, SHARED_SEQUENCE);
            out.message(packet::EVENT, |out| {
                out.id(event::TYPE, self.event_type);
                out.id(event::TRACK, self.track);
                fill_event(out);
            });
            private(out);
            out.number(packet::TIMESTAMP, self.time.0);
        });
    }
}

#[inline(always)]
fn write_thread_task<E: Encode>(
    out: &mut E,
    sequence: &mut Sequence,
    names: &Names,
    task: &Task,
    annotate: impl FnOnce(&mut E),
) {
    let begin = out.open_message(PACKET);
    out.id(packet::SEQUENCE, sequence.id);
    let event = out.open_message(packet::EVENT);
    out.id(event::TYPE, event::BEGIN);
    write_label(out, names, task.label);
    annotate(out);
    out.close_message(event);
    sequence.timestamp(out, task.start);
    out.close_message(begin);

    let end = out.open_message(PACKET);
    out.id(packet::SEQUENCE, sequence.id);
    out.message(packet::EVENT, |out| out.id(event::TYPE, event::END));
    write_nesting(out, task);
    sequence.timestamp(out, task.end);
    out.close_message(end);
}

#[inline(always)]
fn task_annotations<'a>(task: &Task<'a>) -> Annotations<'a> {
    Annotations { args: task.args, ending: task.ending, slow: task.slow, frame: None }
}

#[inline(always)]
fn write_label(out: &mut impl Encode, names: &Names, label: Label) {
    out.id(event::CATEGORY_ID, u64::from(names.domain_of(label)) + FIRST_ID);
    out.id(event::NAME_ID, u64::from(label.0) + FIRST_ID);
}

#[inline(always)]
fn write_nesting(out: &mut impl Encode, task: &Task) {
    if task.recursive {
        out.id(private::RECURSIVE, 1);
    }
    if task.in_children.0 != 0 {
        out.number(private::IN_CHILDREN, task.in_children.0);
    }
}

fn write_origin(out: &mut Buffer, kind: u64, scope: Scope) {
    out.id(private::KIND, kind);
    match scope {
        Scope::Global => {}
        Scope::Process(process) => out.id(private::PROCESS, process.0.into()),
        Scope::Thread(thread) => out.id(private::THREAD, thread.0.into()),
    }
}
