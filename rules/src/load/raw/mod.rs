//! A rules file as it was written: each key has the right type, but keys are not yet checked against
//! each other. Unlike serde, the reading goes on past a mistake, so that all are reported at once.

#[cfg(test)]
mod schema;
mod table;
mod tables;
mod values;

use toml::de::{DeString, DeTable, DeValue};

use crate::source::Span;
use crate::{Diagnostic, Diagnostics, Text};
pub use table::{Field, Located};
pub use tables::*;
pub use values::*;

/// A TOML value and its place.
pub struct Value<'a> {
    toml: &'a DeValue<'a>,
    span: Span,
}

impl<'a> Value<'a> {
    fn child(&self, child: &'a toml::Spanned<DeValue<'a>>) -> Value<'a> {
        Value { toml: child.get_ref(), span: self.span.at(child.span()) }
    }

    /// The keys and values of a table.
    fn entries(&self) -> Result<Vec<(Text, Value<'a>)>, Diagnostic> {
        let table = self.toml.as_table().ok_or_else(|| self.expected("a table"))?;
        let key = |key: &toml::Spanned<DeString>| Text::new(&**key.get_ref(), self.span.at(key.span()));
        Ok(table.iter().map(|(name, value)| (key(name), self.child(value))).collect())
    }

    fn expected(&self, what: &str) -> Diagnostic {
        let found = match self.toml {
            DeValue::String(_) => "a string",
            DeValue::Integer(_) | DeValue::Float(_) => "a number",
            DeValue::Boolean(_) => "a boolean",
            DeValue::Datetime(_) => "a date",
            DeValue::Array(_) => "a list",
            DeValue::Table(_) => "a table",
        };
        Diagnostic::new(&self.span, format!("expected {what}, found {found}"))
    }
}

pub trait FromToml: Sized {
    /// A mistake that spoils only a part of the value goes to `mistakes`, and the rest is returned.
    fn from_toml(value: &Value, mistakes: &mut Diagnostics) -> Result<Self, Diagnostic>;
}

/// Gives nothing for a file with broken syntax, where further complaints would mostly be echoes.
pub fn parse(file: &Span, mistakes: &mut Diagnostics) -> Option<File> {
    let (document, mut errors) = DeTable::parse_recoverable(file.text());
    if errors.is_empty() {
        let document = Value { toml: &DeValue::Table(document.into_inner()), span: file.at(0..0) };
        let raw = File::from_toml(&document, mistakes);
        return mistakes.keep(raw);
    }
    errors.sort_by_key(|error| error.span().map(|range| range.start));
    let mut reported_until = 0;
    for error in errors {
        let span = file.at(error.span().unwrap_or_default());
        let (before, after) = file.text().split_at(span.range.start);
        if before.len() < reported_until {
            continue;
        }
        reported_until = after.find('\n').map_or(usize::MAX, |length| before.len() + length + 1);
        let mistake = Diagnostic::new(&span, error.message());
        if before.ends_with('[') && error.message().contains("duplicate") {
            let help = format!("for several rules of one kind, start each with `[[{}]]`", span.text());
            mistakes.push(mistake.with_help(help));
            // The keys that follow would be called duplicates too.
            break;
        }
        let is_curly = after.starts_with(['“', '”', '‘', '’', '„']);
        mistakes.push(if is_curly { mistake.with_help("use straight quotes") } else { mistake });
    }
    None
}
