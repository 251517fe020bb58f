//! Reads the values of keys.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use toml::de::DeValue;

use super::{Capture, Field, FromToml, Value};
use crate::model::Keyword;
use crate::select::{FunctionPattern, ModulePattern};
use crate::syntax::duration::{DurationError, parse_duration, parse_frame_time};
use crate::{Action, Buckets, CaptureValue, Diagnostic, Diagnostics, Expression, NameTemplate, Text, limits};

type Read<T> = Result<T, Diagnostic>;

/// One value or a list of them.
pub struct OneOrMany<T>(pub Vec<T>);

/// A string that is not empty and is safe to print.
pub struct Label(pub Text);

pub struct TimeSpan(pub Duration);

/// A length of time, or a rate.
pub struct FrameTime(pub Duration);

pub struct BuildId(pub Vec<u8>);

pub struct RawAction(pub Action);

pub struct Captures(pub Vec<(Label, Capture)>);

pub struct NameTable(pub BTreeMap<u64, String>);

impl Label {
    pub fn new(text: Text) -> Read<Label> {
        if text.as_str().is_empty() {
            Err(Diagnostic::new(&text.span, "this must not be empty"))
        } else if text.as_str().contains(char::is_control) {
            Err(Diagnostic::new(&text.span, "this must not contain control characters"))
        } else {
            Ok(Label(text))
        }
    }

    pub fn to_function_pattern(&self) -> Read<FunctionPattern> {
        FunctionPattern::parse(self.0.as_str())
            .map_err(|error| Diagnostic::new(&self.0.span, error.to_string()))
    }
}

impl<T: FromToml> FromToml for OneOrMany<T> {
    fn from_toml(value: &Value, mistakes: &mut Diagnostics) -> Read<Self> {
        let DeValue::Array(items) = value.toml else {
            return Ok(OneOrMany(vec![T::from_toml(value, mistakes)?]));
        };
        let read: Vec<_> = items.iter().map(|item| T::from_toml(&value.child(item), mistakes)).collect();
        let mut good = Vec::new();
        for (index, item) in read.into_iter().enumerate() {
            // A list with no good item must not pass for an empty one.
            if good.is_empty() && index + 1 == items.len() {
                good.push(item?);
            } else {
                good.extend(mistakes.keep(item));
            }
        }
        Ok(OneOrMany(good))
    }
}

impl FromToml for Text {
    fn from_toml(value: &Value, _: &mut Diagnostics) -> Read<Self> {
        let text = value.toml.as_str().ok_or_else(|| value.expected("a string"))?;
        Ok(Text::new(text, value.span.clone()))
    }
}

impl FromToml for Label {
    fn from_toml(value: &Value, mistakes: &mut Diagnostics) -> Read<Self> {
        Label::new(Text::from_toml(value, mistakes)?)
    }
}

impl FromToml for bool {
    fn from_toml(value: &Value, _: &mut Diagnostics) -> Read<Self> {
        value.toml.as_bool().ok_or_else(|| value.expected("`true` or `false`"))
    }
}

impl FromToml for u64 {
    fn from_toml(value: &Value, _: &mut Diagnostics) -> Read<Self> {
        let written = match value.toml {
            DeValue::Integer(_) => value.span.text(),
            DeValue::String(text) => text,
            _ => "",
        };
        let number = integer(written).and_then(|number| u64::try_from(number).ok());
        number.ok_or_else(|| Diagnostic::new(&value.span, "expected a whole number that is not negative"))
    }
}

impl FromToml for NonZeroU32 {
    fn from_toml(value: &Value, mistakes: &mut Diagnostics) -> Read<Self> {
        let number = u64::from_toml(value, mistakes).ok().and_then(|number| u32::try_from(number).ok());
        let mistake =
            || Diagnostic::new(&value.span, format!("expected a whole number from 1 to {}", u32::MAX));
        number.and_then(NonZeroU32::new).ok_or_else(mistake)
    }
}

/// Parses an integer in TOML's notation.
fn integer(written: &str) -> Option<i128> {
    let written = written.trim().replace('_', "").to_ascii_lowercase();
    let (radix, digits) = match written.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (10, written.as_str()),
    };
    i128::from_str_radix(digits, radix).ok()
}

impl<K: Keyword> FromToml for K {
    fn from_toml(value: &Value, mistakes: &mut Diagnostics) -> Read<Self> {
        let text = Text::from_toml(value, mistakes)?;
        let found = K::WORDS.iter().find(|(word, _)| word.eq_ignore_ascii_case(text.as_str()));
        found.map(|&(_, keyword)| keyword).ok_or_else(|| {
            let words: Vec<&str> = K::WORDS.iter().map(|&(word, _)| word).collect();
            Diagnostic::new(&value.span, format!("`{}` is not a choice here", text.as_str()))
                .with_help(format!("the choices are `{}`", words.join("`, `")))
        })
    }
}

impl FromToml for RawAction {
    fn from_toml(value: &Value, mistakes: &mut Diagnostics) -> Read<Self> {
        if value.toml.as_str().is_some_and(|action| action.trim().eq_ignore_ascii_case("snapshot")) {
            return Err(Diagnostic::new(&value.span, "the `snapshot` action is not supported")
                .with_help("the choices are `pause`, `resume`"));
        }
        Action::from_toml(value, mistakes).map(RawAction)
    }
}

impl FromToml for TimeSpan {
    fn from_toml(value: &Value, _: &mut Diagnostics) -> Read<Self> {
        time(value, parse_duration, &["us", "ms", "s"]).map(TimeSpan)
    }
}

impl FromToml for FrameTime {
    fn from_toml(value: &Value, _: &mut Diagnostics) -> Read<Self> {
        time(value, parse_frame_time, &["ms", "fps"]).map(FrameTime)
    }
}

fn time(value: &Value, parse: fn(&str) -> Result<Duration, DurationError>, units: &[&str]) -> Read<Duration> {
    let written = match value.toml {
        DeValue::String(text) => text,
        DeValue::Integer(_) | DeValue::Float(_) => value.span.text(),
        _ => return Err(value.expected("a length of time such as \"25ms\"")),
    };
    parse(written).map_err(|error| {
        let mistake = Diagnostic::new(&value.span, error.to_string());
        let DurationError::MissingUnit(number) = error else { return mistake };
        let choices: Vec<String> = units.iter().map(|unit| format!("\"{number}{unit}\"")).collect();
        mistake.with_help(format!("write {}", choices.join(" or ")))
    })
}

impl FromToml for FunctionPattern {
    fn from_toml(value: &Value, mistakes: &mut Diagnostics) -> Read<Self> {
        Label::from_toml(value, mistakes)?.to_function_pattern()
    }
}

impl FromToml for ModulePattern {
    fn from_toml(value: &Value, mistakes: &mut Diagnostics) -> Read<Self> {
        let Label(text) = Label::from_toml(value, mistakes)?;
        ModulePattern::parse(text.as_str()).map_err(|error| Diagnostic::new(&value.span, error.to_string()))
    }
}

impl FromToml for BuildId {
    fn from_toml(value: &Value, mistakes: &mut Diagnostics) -> Read<Self> {
        let Label(text) = Label::from_toml(value, mistakes)?;
        let digits: Option<Vec<u32>> = text.as_str().chars().map(|digit| digit.to_digit(16)).collect();
        match digits.as_deref().map(<[u32]>::as_chunks) {
            Some((pairs, [])) => {
                Ok(BuildId(pairs.iter().map(|[high, low]| (high << 4 | low) as u8).collect()))
            }
            _ => Err(Diagnostic::new(&value.span, "a build id is pairs of hexadecimal digits")
                .with_help("`readelf -n FILE` prints it")),
        }
    }
}

impl FromToml for NameTemplate {
    fn from_toml(value: &Value, mistakes: &mut Diagnostics) -> Read<Self> {
        NameTemplate::parse(Label::from_toml(value, mistakes)?.0)
    }
}

impl FromToml for Expression {
    fn from_toml(value: &Value, _: &mut Diagnostics) -> Read<Self> {
        let written = match value.toml {
            DeValue::String(text) => text,
            DeValue::Integer(_) | DeValue::Float(_) | DeValue::Boolean(_) => value.span.text(),
            _ => return Err(value.expected("an expression")),
        };
        Expression::parse(Text::new(written, value.span.clone()))
    }
}

impl FromToml for Buckets {
    fn from_toml(value: &Value, mistakes: &mut Diagnostics) -> Read<Self> {
        let written = value.toml.as_str().unwrap_or(value.span.text()).trim();
        let whole = u64::from_toml(value, mistakes).ok().and_then(NonZeroU64::new);
        let fractional = written.parse().ok().filter(|width: &f64| width.is_finite() && *width > 0.0);
        let buckets = match (whole, fractional) {
            _ if written.eq_ignore_ascii_case("log2") => Some(Buckets::Log2),
            (Some(width), _) => Some(Buckets::Width(width)),
            (_, Some(width)) if width.fract() == 0.0 => NonZeroU64::new(width as u64).map(Buckets::Width),
            (_, width) => width.map(Buckets::FractionalWidth),
        };
        buckets.ok_or_else(|| Diagnostic::new(&value.span, "expected \"log2\" or a width greater than zero"))
    }
}

impl FromToml for CaptureValue {
    fn from_toml(value: &Value, mistakes: &mut Diagnostics) -> Read<Self> {
        match value.toml.as_array().map(|items| items.len()) {
            None => Expression::from_toml(value, mistakes).map(CaptureValue::One),
            Some(1..=limits::LIST_LENGTH) => Ok(CaptureValue::List(OneOrMany::from_toml(value, mistakes)?.0)),
            Some(_) => Err(Diagnostic::new(
                &value.span,
                format!("a list holds 1 to {} expressions", limits::LIST_LENGTH),
            )),
        }
    }
}

impl FromToml for Captures {
    fn from_toml(value: &Value, mistakes: &mut Diagnostics) -> Read<Self> {
        let entries = value.entries().map_err(|mistake| {
            mistake.with_help("give each capture a key, as in `capture.width = \"width\"`")
        })?;
        if let Some((extra, _)) = entries.get(limits::CAPTURES) {
            return Err(Diagnostic::new(
                &extra.span,
                format!("a rule has at most {} captures", limits::CAPTURES),
            ));
        }
        let mut captures = Vec::new();
        for (key, value) in entries {
            let capture = if value.toml.is_table() {
                Capture::from_toml(&value, mistakes)?
            } else {
                let read = CaptureValue::from_toml(&value, mistakes);
                let value = Field { key: Some(key.span.clone()), value: mistakes.keep(read) };
                Capture { value, ..Capture::default() }
            };
            captures.extend(mistakes.keep(Label::new(key)).map(|key| (key, capture)));
        }
        Ok(Captures(captures))
    }
}

impl FromToml for NameTable {
    fn from_toml(value: &Value, mistakes: &mut Diagnostics) -> Read<Self> {
        let mut names = BTreeMap::new();
        for (key, name) in value.entries()? {
            let name = Label::from_toml(&name, mistakes);
            let Some(Label(name)) = mistakes.keep(name) else { continue };
            let in_range = |number: &i128| (i64::MIN.into()..=u64::MAX.into()).contains(number);
            let Some(number) = integer(key.as_str()).filter(in_range) else {
                mistakes.push(
                    Diagnostic::new(&key.span, format!("`{}` is not a 64-bit whole number", key.as_str()))
                        .with_help("the number comes first, as in `names = { 1 = \"Additive\" }`"),
                );
                continue;
            };
            if names.insert(number as u64, name.as_str().to_owned()).is_some() {
                mistakes.error(&key.span, format!("{number} already has a name"));
            }
        }
        Ok(NameTable(names))
    }
}
