//! Lengths of time, as people write them.

use std::time::Duration;

use crate::source::printable;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DurationError {
    #[error("`{0}` needs a unit: ns, us, ms, s, min or h")]
    MissingUnit(String),
    #[error("`{0}` is not a unit of time: use ns, us, ms, s, min or h")]
    UnknownUnit(String),
    #[error("`{0}` is ambiguous: write decimals with a point, and no separator between thousands")]
    Comma(String),
    #[error("expected a number and a unit, such as `16.6ms` or `10s`")]
    NotANumber,
    #[error("this length of time is out of range")]
    OutOfRange,
}

/// Parses `10s`, `16.6 ms`, `50µs` or `1h 30min`.
pub fn parse_duration(text: &str) -> Result<Duration, DurationError> {
    let mut rest = text;
    let mut nanoseconds = 0.0;
    loop {
        let (number, unit, after) = quantity(rest)?;
        nanoseconds += number * nanoseconds_in(unit)?;
        if after.is_empty() {
            return from_nanoseconds(nanoseconds);
        }
        rest = after;
    }
}

/// Parses a length of time, or a rate such as `60 fps`, which stands for the length of one frame.
pub fn parse_frame_time(text: &str) -> Result<Duration, DurationError> {
    match quantity(text)? {
        (rate, unit, "") if unit.eq_ignore_ascii_case("fps") || unit.eq_ignore_ascii_case("hz") => {
            from_nanoseconds(1e9 / rate)
        }
        _ => parse_duration(text),
    }
}

/// Splits off a number and its unit.
fn quantity(text: &str) -> Result<(f64, &str, &str), DurationError> {
    let (digits, rest) = split_while(text.trim(), |c| c.is_ascii_digit() || matches!(c, '.' | ',' | '_'));
    if digits.contains(',') {
        return Err(DurationError::Comma(digits.to_owned()));
    }
    let number = digits.replace('_', "").parse().map_err(|_| DurationError::NotANumber)?;
    let (unit, rest) = split_while(rest.trim_start(), |c| !c.is_ascii_digit() && !c.is_whitespace());
    if unit.is_empty() {
        return Err(DurationError::MissingUnit(digits.to_owned()));
    }
    Ok((number, unit, rest))
}

fn split_while(text: &str, belongs: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()))
}

fn nanoseconds_in(unit: &str) -> Result<f64, DurationError> {
    Ok(match unit.to_lowercase().as_str() {
        "ns" | "nsec" | "nanosecond" | "nanoseconds" => 1.0,
        // The micro sign and the Greek letter look alike, and keyboards produce both.
        "us" | "\u{b5}s" | "\u{3bc}s" | "usec" | "microsecond" | "microseconds" => 1e3,
        "ms" | "msec" | "millisecond" | "milliseconds" => 1e6,
        "s" | "sec" | "secs" | "second" | "seconds" => 1e9,
        "m" | "min" | "mins" | "minute" | "minutes" => 60e9,
        "h" | "hr" | "hour" | "hours" => 3600e9,
        _ => return Err(DurationError::UnknownUnit(printable(unit))),
    })
}

fn from_nanoseconds(nanoseconds: f64) -> Result<Duration, DurationError> {
    if nanoseconds < i64::MAX as f64 {
        Ok(Duration::from_nanos(nanoseconds.round() as u64))
    } else {
        Err(DurationError::OutOfRange)
    }
}
