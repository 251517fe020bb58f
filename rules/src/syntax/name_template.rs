//! Event names with `{key}` and `{tid}` in them.

use std::fmt;

use crate::source::Span;
use crate::{Diagnostic, Text};

/// It displays as it was written.
#[derive(Clone, Debug)]
pub struct NameTemplate {
    pub(crate) text: Text,
    parts: Vec<NamePart>,
    /// The key of each [`NamePart::Capture`], and where it stands.
    pub(crate) keys: Vec<(String, Span)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NamePart {
    Literal(String),
    /// A capture of the rule, or else one that a metadata rule remembered under the event's id.
    Capture(String),
    Tid,
}

impl NameTemplate {
    pub fn parts(&self) -> &[NamePart] {
        &self.parts
    }

    /// The name, if it is the same for every event.
    pub fn as_literal(&self) -> Option<&str> {
        match self.parts.as_slice() {
            [NamePart::Literal(name)] => Some(name),
            _ => None,
        }
    }

    pub(crate) fn parse(text: Text) -> Result<NameTemplate, Diagnostic> {
        let written = text.as_str();
        if written.len() > crate::limits::NAME_BYTES {
            let message = format!("a name is at most {} bytes long", crate::limits::NAME_BYTES);
            return Err(Diagnostic::new(&text.span, message));
        }
        let (mut parts, mut keys) = (Vec::new(), Vec::new());
        let mut position = 0;
        while let Some(character) = written[position..].chars().next() {
            let rest = &written[position..];
            let doubled = rest.starts_with("{{") || rest.starts_with("}}");
            if doubled || !matches!(character, '{' | '}') {
                match parts.last_mut() {
                    Some(NamePart::Literal(literal)) => literal.push(character),
                    _ => parts.push(NamePart::Literal(character.into())),
                }
                position += if doubled { 2 } else { character.len_utf8() };
                continue;
            }
            let Some((inside, _)) = rest.strip_prefix('{').and_then(|rest| rest.split_once('}')) else {
                let brace = text.locate(position..position + 1);
                return Err(Diagnostic::new(&brace, format!("this `{character}` has no partner"))
                    .with_help("`{key}` inserts a capture; `{{` and `}}` stand for the braces themselves"));
            };
            let end = position + inside.len() + "{}".len();
            match inside.trim() {
                "tid" => parts.push(NamePart::Tid),
                key => {
                    parts.push(NamePart::Capture(key.to_owned()));
                    keys.push((key.to_owned(), text.locate(position..end)));
                }
            }
            position = end;
        }
        Ok(NameTemplate { text, parts, keys })
    }
}

impl fmt::Display for NameTemplate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text.as_str())
    }
}
