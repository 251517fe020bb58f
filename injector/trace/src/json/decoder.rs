//! Turns lines of JSON back into events. It skips those that only a viewer needs.

use std::fmt;
use std::io::{BufRead, Read};

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::{CUT_SHORT, HEADER, Private, TRAILER};
use crate::Damage::Malformed;
use crate::reader::{MAX_BLOCK_BYTES, Replay, check_version};
use crate::record::Record;
use crate::{
    Arg, Counter, Damage, Ending, Error, Frame, Marker, Nanos, Placement, Sample, Sink, Task, Timestamp,
    Value,
};

pub fn read<S: Sink>(mut input: impl BufRead, replay: &mut Replay<S>) -> Result<(), Error> {
    let mut line = Vec::new();
    let mut offset = input.by_ref().take(HEADER.len() as u64 + 32).read_until(b'\n', &mut line)? as u64;
    check_version(version(&line).ok_or(Error::Foreign)?)?;
    loop {
        line.clear();
        let size = input.by_ref().take(MAX_BLOCK_BYTES as u64).read_until(b'\n', &mut line)?;
        match line.last() {
            Some(b'\n') => decode_line(&line, replay).map_err(|damage| damage.at(offset))?,
            _ if size == MAX_BLOCK_BYTES => return Err(Damage::Oversized.at(offset)),
            _ => return Ok(()),
        }
        offset += size as u64;
    }
}

fn version(first_line: &[u8]) -> Option<u64> {
    str::from_utf8(first_line).ok()?.strip_prefix(HEADER)?.split_once('}')?.0.parse().ok()
}

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(borrow)]
    ts: Option<&'a RawValue>,
    #[serde(borrow)]
    dur: Option<&'a RawValue>,
    #[serde(default, deserialize_with = "values_in_order")]
    args: Vec<Json>,
    #[serde(default)]
    itt_keys: Vec<u64>,
    itt: Option<Private>,
    itt_record: Option<Box<Record<'static>>>,
}

fn decode_line<S: Sink>(line: &[u8], replay: &mut Replay<S>) -> Result<(), Damage> {
    let text = str::from_utf8(line).map_err(|_| Malformed)?.trim_ascii_end().trim_end_matches(',');
    if text == TRAILER || line == CUT_SHORT.as_bytes() {
        return Ok(());
    }
    let line: Line = serde_json::from_str(text).map_err(|_| Malformed)?;
    if let Some(record) = line.itt_record {
        return replay.record(*record);
    }
    let Some(private) = line.itt else { return Ok(()) };

    let lists: Vec<Vec<Value>> =
        line.args.iter().map(|value| value.as_array().into_iter().flatten().map(scalar).collect()).collect();
    let mut args = Vec::new();
    for ((&key, value), list) in line.itt_keys.iter().zip(&line.args).zip(&lists) {
        args.push(Arg::new(
            replay.key(key)?,
            if value.is_array() { Value::List(list) } else { scalar(value) },
        ));
    }
    let start = Timestamp(nanoseconds(line.ts).ok_or(Malformed)?);
    deliver(private, start, nanoseconds(line.dur), &args, replay)
}

fn deliver<S: Sink>(
    private: Private,
    start: Timestamp,
    shown_duration: Option<u64>,
    args: &[Arg],
    replay: &mut Replay<S>,
) -> Result<(), Damage> {
    if let Private::Call(_, label, _)
    | Private::Task { label, .. }
    | Private::Frame { label, .. }
    | Private::Marker(_, label)
    | Private::Metadata(_, label)
    | Private::Counter(_, label, _) = private
    {
        replay.label(label.0.into())?;
    }
    let after = |duration| Timestamp(start.0.saturating_add(duration));
    let sink = &mut replay.sink;
    match private {
        Private::Call(thread, label, in_children) => sink.task(&Task {
            thread,
            label,
            start,
            end: after(shown_duration.ok_or(Malformed)?),
            in_children: Nanos(in_children),
            recursive: false,
            placement: Placement::Thread,
            ending: Ending::Returned,
            slow: false,
            args,
        }),
        Private::Task { thread, label, duration, in_children, recursive, placement, ending, slow } => {
            let (end, in_children) = (after(duration), Nanos(in_children));
            sink.task(&Task {
                thread,
                label,
                start,
                end,
                in_children,
                recursive,
                placement,
                ending,
                slow,
                args,
            });
        }
        Private::Frame { thread, label, duration, number, frame_type, ending } => {
            sink.frame(&Frame {
                thread,
                label,
                number,
                start,
                end: after(duration),
                frame_type,
                ending,
                args,
            });
        }
        Private::Marker(scope, label) => sink.marker(&Marker { scope, label, time: start, args }),
        Private::Metadata(scope, label) => sink.metadata(&Marker { scope, label, time: start, args }),
        Private::Counter(process, label, value) => {
            sink.counter(&Counter { process, label, time: start, value })
        }
        Private::Sample { thread, weight, blocked, stack } => replay
            .sample(Sample { thread, time: start, weight: Nanos(weight), blocked, stack: &[] }, stack)?,
    }
    Ok(())
}

/// Reads microseconds with three decimals exactly, which a double would not.
fn nanoseconds(microseconds: Option<&RawValue>) -> Option<u64> {
    let (whole, fraction) =
        microseconds?.get().split_once('.').filter(|(_, fraction)| fraction.len() == 3)?;
    whole.parse::<u64>().ok()?.checked_mul(1000)?.checked_add(fraction.parse().ok()?)
}

fn scalar(json: &Json) -> Value<'_> {
    (json.as_u64().map(Value::Unsigned))
        .or_else(|| json.as_i64().map(Value::Signed))
        .or_else(|| json.as_f64().map(Value::Real))
        .or_else(|| json.as_bool().map(Value::Bool))
        .or_else(|| json.as_str().map(|text| Value::Text(text.as_bytes())))
        .unwrap_or(Value::Unreadable)
}

fn values_in_order<'de, D: Deserializer<'de>>(object: D) -> Result<Vec<Json>, D::Error> {
    struct Values;

    impl<'de> Visitor<'de> for Values {
        type Value = Vec<Json>;

        fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
            out.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Vec<Json>, A::Error> {
            std::iter::from_fn(|| members.next_entry::<IgnoredAny, Json>().transpose())
                .map(|member| Ok(member?.1))
                .collect()
        }
    }

    object.deserialize_map(Values)
}
