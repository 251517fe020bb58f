//! Turns packets back into events. It skips those that only Perfetto needs.

use std::io::Read;

use super::annotations::{self, Annotations};
use super::blocks;
use super::fields::{PACKET, event, kind, packet, private, sample};
use super::samples::stack_of;
use super::sequence::{FIRST_ID, FIRST_THREAD_SEQUENCE, SHARED_SEQUENCE};
use super::wire::Cursor;
use crate::Damage::{Malformed, NotIntroduced};
use crate::reader::Replay;
use crate::record::Record;
use crate::{
    Counter, Damage, Error, Frame, Label, LiveThreads, Marker, Nanos, Number, Placement, ProcessKey, Sample,
    Scope, Sink, Task, ThreadKey, Timestamp,
};

pub fn read<S: Sink>(input: impl Read, replay: &mut Replay<S>) -> Result<(), Error> {
    let mut decoder = Decoder { replay, clocks: LiveThreads::default() };
    blocks::read(input, |block| decoder.block(Cursor::new(block)))
}

struct Decoder<'a, 'b, S> {
    replay: &'a mut Replay<'b, S>,
    /// The running clock of each thread's sequence.
    clocks: LiveThreads<Timestamp>,
}

impl<S: Sink> Decoder<'_, '_, S> {
    fn block(&mut self, mut block: Cursor) -> Result<(), Damage> {
        while let Some(mut packet) = block.message(PACKET) {
            match (packet.id(packet::SEQUENCE), packet.message(packet::EVENT)) {
                (Some(sequence @ FIRST_THREAD_SEQUENCE..), Some(event)) => {
                    let thread = ThreadKey((sequence - FIRST_THREAD_SEQUENCE) as u32);
                    self.thread_task(thread, event, packet, &mut block)?;
                }
                (Some(SHARED_SEQUENCE), Some(event)) => block = self.shared_event(event, packet, block)?,
                (Some(SHARED_SEQUENCE), None) => self.sample(packet)?,
                (None, None) => self.record(packet)?,
                _ => {}
            }
        }
        block.end()
    }

    #[cold]
    fn record(&mut self, mut packet: Cursor) -> Result<(), Damage> {
        let json = packet.bytes(private::RECORD).ok_or(Malformed)?;
        let record = serde_json::from_slice(json).map_err(|_| Malformed)?;
        match record {
            Record::Thread { thread, .. } => self.clocks.introduce(thread, Timestamp::default),
            Record::ThreadEnded(thread) => self.clocks.remove(thread),
            _ => {}
        }
        self.replay.record(record)
    }

    /// Skips a packet that holds no sample.
    #[inline(never)]
    fn sample(&mut self, mut packet: Cursor) -> Result<(), Damage> {
        let Some(mut shown) = packet.message(packet::SAMPLE) else { return Ok(()) };
        let (stack, blocked) = stack_of(shown.number(sample::CALL_STACK_ID).ok_or(Malformed)?);
        let thread = ThreadKey(packet.id(private::THREAD).ok_or(Malformed)? as u32);
        let weight = Nanos(packet.number(private::WEIGHT).ok_or(Malformed)?);
        self.replay.sample(Sample { thread, time: time(packet)?, weight, blocked, stack: &[] }, stack)
    }

    #[inline(always)]
    fn thread_task(
        &mut self,
        thread: ThreadKey,
        mut event: Cursor,
        packet: Cursor,
        block: &mut Cursor,
    ) -> Result<(), Damage> {
        event.id(event::TYPE).filter(|&found| found == event::BEGIN).ok_or(Malformed)?;
        let label = self.label(&mut event)?;
        let now = self.clocks.get_mut(thread).ok_or(NotIntroduced)?;
        let start = thread_time(packet, now)?;
        let end = SliceEnd::read(block)?;
        let task = end.task(thread, label, Placement::Thread, start, thread_time(end.rest, now)?);
        if event.is_empty() {
            self.replay.sink.task(&task);
            return event.end();
        }
        self.annotated_task(task, event)
    }

    #[inline(never)]
    fn annotated_task(&mut self, task: Task, event: Cursor) -> Result<(), Damage> {
        annotations::read(event, self.replay, |sink, Annotations { args, ending, slow, .. }| {
            sink.task(&Task { args, ending, slow, ..task });
            Ok(())
        })
    }

    /// Returns what remains of the block.
    #[inline(never)]
    fn shared_event<'a>(
        &mut self,
        mut event: Cursor,
        mut packet: Cursor,
        mut block: Cursor<'a>,
    ) -> Result<Cursor<'a>, Damage> {
        let Some(kind) = packet.id(private::KIND) else { return Ok(block) };
        event.id(event::TYPE).and(event.id(event::TRACK)).ok_or(Malformed)?;
        let scope = (packet.id(private::THREAD).map(|number| Scope::Thread(ThreadKey(number as u32))))
            .or_else(|| packet.id(private::PROCESS).map(|number| Scope::Process(ProcessKey(number as u32))))
            .unwrap_or(Scope::Global);
        match (kind, scope) {
            (kind::COUNTER, Scope::Process(process)) => self.counter(process, event, packet),
            (kind::MARKER | kind::METADATA, _) => self.instant(kind, scope, event, packet),
            (_, Scope::Thread(thread)) => {
                self.slice(kind, thread, event, packet, SliceEnd::read(&mut block)?)
            }
            _ => Err(Malformed),
        }?;
        Ok(block)
    }

    fn slice(
        &mut self,
        kind: u64,
        thread: ThreadKey,
        mut event: Cursor,
        packet: Cursor,
        slice_end: SliceEnd,
    ) -> Result<(), Damage> {
        let label = self.label(&mut event)?;
        let (start, end) = (time(packet)?, time(slice_end.rest)?);
        let placement = match kind {
            kind::THREAD_TASK => Placement::Thread,
            kind::FIBER_TASK => Placement::Fiber,
            kind::PAIRED_TASK => Placement::Paired,
            kind::FRAME => {
                return annotations::read(
                    event,
                    self.replay,
                    |sink, Annotations { args, ending, frame, .. }| {
                        let (number, frame_type) = frame.ok_or(Malformed)?;
                        sink.frame(&Frame { thread, label, number, start, end, frame_type, ending, args });
                        Ok(())
                    },
                );
            }
            _ => return Err(Malformed),
        };
        self.annotated_task(slice_end.task(thread, label, placement, start, end), event)
    }

    fn instant(&mut self, kind: u64, scope: Scope, mut event: Cursor, packet: Cursor) -> Result<(), Damage> {
        let (label, time) = (self.label(&mut event)?, time(packet)?);
        annotations::read(event, self.replay, |sink, Annotations { args, .. }| {
            let deliver = if kind == kind::MARKER { S::marker } else { S::metadata };
            deliver(sink, &Marker { scope, label, time, args });
            Ok(())
        })
    }

    fn counter(&mut self, process: ProcessKey, mut event: Cursor, mut packet: Cursor) -> Result<(), Damage> {
        let label = self.replay.label(packet.id(private::LABEL).ok_or(Malformed)?)?;
        let wide = packet.bytes(private::WIDE_INTEGER).and_then(<[u8]>::first_chunk);
        let value = (wide.map(|bytes| Number::Integer(i128::from_le_bytes(*bytes))))
            .or_else(|| event.number(event::INTEGER).map(|integer| Number::from(integer as i64)))
            .or_else(|| event.real(event::REAL).map(Number::Real))
            .ok_or(Malformed)?;
        self.replay.sink.counter(&Counter { process, label, time: time(packet)?, value });
        Ok(())
    }

    #[inline(always)]
    fn label(&self, event: &mut Cursor) -> Result<Label, Damage> {
        let id = event.id(event::CATEGORY_ID).and(event.id(event::NAME_ID)).ok_or(Malformed)?;
        self.replay.label(id.wrapping_sub(FIRST_ID))
    }
}

/// The packet that follows the begin of a slice.
#[derive(Clone, Copy)]
struct SliceEnd<'a> {
    recursive: bool,
    in_children: Nanos,
    /// Its timestamp.
    rest: Cursor<'a>,
}

impl<'a> SliceEnd<'a> {
    #[inline(always)]
    fn read(block: &mut Cursor<'a>) -> Result<SliceEnd<'a>, Damage> {
        let mut packet = block.message(PACKET).ok_or(Malformed)?;
        packet.id(packet::SEQUENCE).and(packet.message(packet::EVENT)).ok_or(Malformed)?;
        let recursive = packet.id(private::RECURSIVE).is_some();
        let in_children = Nanos(packet.number(private::IN_CHILDREN).unwrap_or(0));
        Ok(SliceEnd { recursive, in_children, rest: packet })
    }

    #[inline(always)]
    fn task(
        self,
        thread: ThreadKey,
        label: Label,
        placement: Placement,
        start: Timestamp,
        end: Timestamp,
    ) -> Task<'static> {
        let SliceEnd { recursive, in_children, .. } = self;
        let Annotations { args, ending, slow, .. } = Annotations::NONE;
        Task { thread, label, start, end, in_children, recursive, placement, ending, slow, args }
    }
}

/// The timestamp with which every event's packet ends.
#[inline(always)]
fn time(mut packet: Cursor) -> Result<Timestamp, Damage> {
    let time = packet.number(packet::TIMESTAMP).ok_or(Malformed)?;
    packet.end().map(|()| Timestamp(time))
}

#[inline(always)]
fn thread_time(mut packet: Cursor, now: &mut Timestamp) -> Result<Timestamp, Damage> {
    if packet.id(packet::CLOCK).is_some() {
        return time(packet);
    }
    now.0 = now.0.wrapping_add(time(packet)?.0);
    Ok(*now)
}
