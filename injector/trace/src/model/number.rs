//! The numbers of counters and histograms.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::AddAssign;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::value::RawValue;

/// A number that stays exact for as long as only integers are added to it.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    /// Wide enough for any sum of 64-bit values.
    Integer(i128),
    Real(f64),
}

impl Number {
    pub const ZERO: Number = Number::Integer(0);

    pub fn to_f64(self) -> f64 {
        match self {
            Number::Integer(integer) => integer as f64,
            Number::Real(real) => real,
        }
    }

    /// One spelling for each value, so that 2 and 2.0 share a bucket, as do all NaNs.
    #[inline]
    fn canonical(self) -> Number {
        match self {
            Number::Real(real) if real.is_nan() => Number::Real(f64::NAN),
            Number::Real(real) if real.abs() < i128::MAX as f64 && real.fract() == 0.0 => {
                Number::Integer(real as i128)
            }
            other => other,
        }
    }
}

impl From<u64> for Number {
    fn from(value: u64) -> Number {
        Number::Integer(value.into())
    }
}

impl From<i64> for Number {
    fn from(value: i64) -> Number {
        Number::Integer(value.into())
    }
}

impl AddAssign for Number {
    #[inline]
    fn add_assign(&mut self, other: Number) {
        *self = match (*self, other) {
            (Number::Integer(a), Number::Integer(b)) => Number::Integer(a.saturating_add(b)),
            (a, b) => Number::Real(a.to_f64() + b.to_f64()),
        };
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Number) -> Ordering {
        match (self.canonical(), other.canonical()) {
            (Number::Integer(a), Number::Integer(b)) => a.cmp(&b),
            (Number::Real(a), Number::Real(b)) => a.total_cmp(&b),
            // Rounding can only make a tie with a real beyond the integers, whose sign then decides.
            (Number::Integer(a), Number::Real(b)) => (a as f64).total_cmp(&b).then(0f64.total_cmp(&b)),
            (Number::Real(a), Number::Integer(b)) => a.total_cmp(&(b as f64)).then(a.total_cmp(&0.0)),
        }
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Number) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Number {
    #[inline]
    fn eq(&self, other: &Number) -> bool {
        match (self, other) {
            (Number::Integer(a), Number::Integer(b)) => a == b,
            _ => self.cmp(other).is_eq(),
        }
    }
}

impl Eq for Number {}

impl Hash for Number {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(match self.canonical() {
            Number::Integer(integer) => integer as u64,
            Number::Real(real) => real.to_bits(),
        });
    }
}

impl fmt::Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Number::Integer(integer) => integer.fmt(out),
            Number::Real(real) => write!(out, "{real:?}"),
        }
    }
}

/// A JSON number, or one of the strings `NaN`, `inf` and `-inf`, for which JSON has none.
impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Number::Integer(integer) => serializer.serialize_i128(integer),
            Number::Real(real) if real.is_finite() => serializer.serialize_f64(real),
            Number::Real(real) => serializer.collect_str(&real),
        }
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Number, D::Error> {
        // Taken as text, since serde_json rounds an integer beyond 64 bits unless it expects one.
        let text = <&RawValue>::deserialize(deserializer)?.get().trim_matches('"');
        text.parse().map(Number::Integer).or(text.parse().map(Number::Real)).map_err(de::Error::custom)
    }
}
