//! Decodes the writers' records, and merges them in order of time.
//!
//! The order matters across threads because a call can begin on one and return on another.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::ops::Range;

use itt_abi::events::Record;
use itt_trace::Timestamp;
use rustc_hash::FxHashMap;

use super::calls::Place;
use super::packing::Unpacker;
use super::round::WriterId;
use super::timeline::{Ticks, Timeline};

/// How far ahead of the collector's clock an honest record can seem to be.
const MAX_SKEW: u64 = 1_000_000_000;

pub struct Event<'a> {
    pub time: Timestamp,
    pub kind: u32,
    pub place: Place,
    pub body: &'a [u64],
}

pub trait Receiver {
    /// Identifies a thread cheaply, until the end of the round.
    type Thread: Copy;

    fn thread(&mut self, writer: WriterId) -> Self::Thread;
    /// The words that follow a record, or nothing if there is no such kind.
    fn body_length(&self, record: Record) -> Option<usize>;
    /// Offers an entry together with the return that comes straight after it. If that is declined, they
    /// come one by one.
    fn whole_call(&mut self, thread: Self::Thread, entry: &Event, end: Timestamp) -> bool;
    fn event(&mut self, thread: Self::Thread, event: &Event, timeline: &Timeline);
}

#[derive(Default)]
pub struct Merger {
    /// Records that were written during the last look, and so may have missed earlier ones.
    held_back: FxHashMap<WriterId, Vec<u64>>,
    /// An estimate of the records that made no sense.
    pub damaged: u64,
}

struct Stream<'a, T> {
    writer: WriterId,
    thread: T,
    /// What was held back, and then each piece of the run in turn.
    words: Vec<u64>,
    position: usize,
    is_held_back: bool,
    run: Unpacker<'a>,
}

impl Merger {
    /// Delivers the events up to `horizon`, and keeps the rest for the next round.
    pub fn merge<R: Receiver>(
        &mut self,
        packed: &[u8],
        runs: &[(WriterId, Range<usize>)],
        horizon: Timestamp,
        timeline: &Timeline,
        receiver: &mut R,
    ) {
        let mut parts: FxHashMap<_, _> =
            self.held_back.drain().map(|(writer, old)| (writer, (old, 0..0))).collect();
        for (writer, range) in runs {
            parts.entry(*writer).or_default().1 = range.clone();
        }
        let mut parts: Vec<_> = parts.into_iter().collect();
        parts.sort_unstable_by_key(|(writer, _)| writer.serial);
        let stream = |(writer, (words, run)): (_, (_, Range<usize>))| {
            let (thread, run) = (receiver.thread(writer), Unpacker::new(&packed[run]));
            Stream { writer, thread, words, position: 0, is_held_back: true, run }
        };
        let mut streams: Vec<_> = parts.into_iter().map(stream).collect();

        let mut waiting: BinaryHeap<_> =
            (0..streams.len()).map(|index| Reverse((Timestamp(0), index))).collect();
        let mut current = waiting.pop();
        while let Some(Reverse((_, index))) = current {
            let turn_ends = waiting.peek().map_or(horizon, |Reverse((time, _))| *time);
            let next = self.deliver(&mut streams[index], turn_ends, horizon, timeline, receiver);
            current = match (next, waiting.peek_mut()) {
                (Some(time), Some(mut first)) => Some(std::mem::replace(&mut *first, Reverse((time, index)))),
                (Some(time), None) => Some(Reverse((time, index))),
                (None, first) => first.map(PeekMut::pop),
            };
        }
    }

    /// Returns the time of the stream's next event, unless it has none up to the horizon.
    #[inline]
    fn deliver<R: Receiver>(
        &mut self,
        stream: &mut Stream<R::Thread>,
        turn_ends: Timestamp,
        horizon: Timestamp,
        timeline: &Timeline,
        receiver: &mut R,
    ) -> Option<Timestamp> {
        loop {
            let mut part = &stream.words[stream.position..];
            while let Some((&head, rest)) = part.split_first_chunk() {
                let record = Record(head);
                let mut time = timeline.time(Ticks(record.time()));
                if time > turn_ends {
                    stream.position = stream.words.len() - part.len();
                    if time > horizon && !stream.is_held_back {
                        let mut later = stream.words.split_off(stream.position);
                        while stream.run.append_to(&mut later).is_some() {}
                        self.held_back.insert(stream.writer, later);
                        return None;
                    } else if time.since(horizon).0 > MAX_SKEW {
                        break;
                    }
                    time = time.min(horizon);
                    if time > turn_ends {
                        return Some(time);
                    }
                }
                let Some((body, rest)) =
                    receiver.body_length(record).and_then(|length| rest.split_at_checked(length))
                else {
                    break;
                };
                let place = Place { stack: record.stack(), fingerprint: record.fingerprint() };
                let event = Event { time, kind: record.kind(), place, body };
                part = rest;
                if let Some((&next, rest)) = rest.split_first_chunk()
                    && Record(next).is_return_from(record)
                    && let end = timeline.time(Ticks(Record(next).time()))
                    && end <= turn_ends
                    && receiver.whole_call(stream.thread, &event, end)
                {
                    part = rest;
                } else {
                    receiver.event(stream.thread, &event, timeline);
                }
            }
            self.damaged += part.len().div_ceil(2) as u64;
            stream.words.clear();
            (stream.position, stream.is_held_back) = (0, false);
            stream.run.append_to(&mut stream.words)?;
        }
    }
}
