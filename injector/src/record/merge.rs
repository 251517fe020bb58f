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
    /// What was held back, then what is new.
    parts: [&'a [u64]; 2],
}

impl Merger {
    /// Delivers the events up to `horizon`, and keeps the rest for the next round.
    pub fn merge<R: Receiver>(
        &mut self,
        words: &[u64],
        runs: &[(WriterId, Range<usize>)],
        horizon: Timestamp,
        timeline: &Timeline,
        receiver: &mut R,
    ) {
        let held_back = std::mem::take(&mut self.held_back);
        let mut parts: FxHashMap<_, _> =
            held_back.iter().map(|(&writer, old)| (writer, [&old[..], &[]])).collect();
        for (writer, range) in runs {
            parts.entry(*writer).or_default()[1] = &words[range.clone()];
        }
        let mut parts: Vec<_> = parts.into_iter().collect();
        parts.sort_unstable_by_key(|(writer, _)| writer.serial);
        let stream = |(writer, parts)| Stream { writer, thread: receiver.thread(writer), parts };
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
        for (part, is_old) in stream.parts.iter_mut().zip([true, false]) {
            while let Some((&head, rest)) = part.split_first_chunk() {
                let record = Record(head);
                let mut time = timeline.time(Ticks(record.time()));
                if time > turn_ends {
                    if time > horizon && !is_old {
                        self.held_back.insert(stream.writer, part.to_vec());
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
                receiver.event(stream.thread, &Event { time, kind: record.kind(), place, body }, timeline);
                *part = rest;
            }
            self.damaged += std::mem::take(part).len().div_ceil(2) as u64;
        }
        None
    }
}
