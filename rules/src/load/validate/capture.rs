//! The keys of a capture.

use super::common::moment;
use super::refuse;
use crate::load::raw::{self, Field, Label};
use crate::{Capture, CaptureType, CaptureValue, Diagnostics, Moment, Names, Text, limits};

pub fn captures(
    raw: &Field<raw::Captures>,
    rule_at: Option<Moment>,
    mistakes: &mut Diagnostics,
) -> Vec<Capture> {
    let mut captures: Vec<Capture> = Vec::new();
    for (Label(key), raw) in raw.value.iter().flat_map(|captures| &captures.0) {
        if captures.iter().any(|capture| capture.key == key.as_str()) {
            mistakes.error(&key.span, format!("`{}` is captured twice", key.as_str()));
        }
        captures.push(capture(key, raw, rule_at, mistakes));
    }
    captures
}

fn capture(key: &Text, raw: &raw::Capture, rule_at: Option<Moment>, mistakes: &mut Diagnostics) -> Capture {
    check_combination(key, raw, mistakes);
    // A refused value has been reported, and the load fails; the key still counts for `{key}` in names.
    let value = raw.value.value.clone().unwrap_or(CaptureValue::List(Vec::new()));
    let count = raw.count.value.clone();
    let names = (raw.names.is_present() || raw.otherwise.is_present()).then(|| Names {
        by_value: raw.names.value.as_ref().map(|names| names.0.clone()).unwrap_or_default(),
        otherwise: raw.otherwise.value.as_ref().map(|otherwise| otherwise.0.as_str().to_owned()),
    });
    Capture {
        key: key.as_str().to_owned(),
        at: moment(raw.at.value.or(rule_at), value.expressions().iter().chain(&count), mistakes),
        value,
        capture_type: raw.r#type.value,
        count,
        max: raw.max.value.map_or(limits::DEFAULT_MAX, u32::from),
        names,
    }
}

fn check_combination(key: &Text, raw: &raw::Capture, mistakes: &mut Diagnostics) {
    use CaptureType::{Bytes, Double, Float, String, WideString};
    if !raw.value.is_present() {
        mistakes.error(&key.span, "this capture needs a `value`");
    }
    if raw.max.value.is_some_and(|max| max.get() > limits::LARGEST_MAX) {
        refuse(&raw.max, &format!("`max` is at most {}", limits::LARGEST_MAX), mistakes);
    }
    if let Some(CaptureValue::List(_)) = raw.value.value {
        refuse(&raw.count, "a list of expressions takes no `count`", mistakes);
        refuse(&raw.max, "a list of expressions takes no `max`", mistakes);
        if matches!(raw.r#type.value, Some(String | WideString | Bytes)) {
            refuse(&raw.r#type, "a list holds numbers; capture each string under a key of its own", mistakes);
        }
    }
    if matches!(raw.r#type.value, Some(String | WideString | Bytes | Float | Double)) {
        refuse(&raw.names, "`names` applies only to whole numbers", mistakes);
        refuse(&raw.otherwise, "`otherwise` applies only to whole numbers", mistakes);
    }
}
