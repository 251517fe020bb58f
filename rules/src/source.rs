//! The text that rules come from, and positions in it.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// A rules file.
#[derive(Debug, PartialEq, Eq)]
pub struct Source {
    pub name: String,
    pub text: String,
}

/// A range of bytes in a source.
#[derive(Clone)]
pub(crate) struct Span {
    pub source: Arc<Source>,
    pub range: Range<usize>,
}

impl PartialEq for Span {
    fn eq(&self, other: &Span) -> bool {
        Arc::ptr_eq(&self.source, &other.source) && self.range == other.range
    }
}

impl Span {
    pub fn whole(source: Source) -> Span {
        Span { range: 0..source.text.len(), source: Arc::new(source) }
    }

    /// Another range of the same source.
    pub fn at(&self, range: Range<usize>) -> Span {
        let text = &self.source.text;
        let start = text.floor_char_boundary(range.start);
        Span { source: self.source.clone(), range: start..text.ceil_char_boundary(range.end.max(start)) }
    }

    pub fn text(&self) -> &str {
        &self.source.text[self.range.clone()]
    }

    pub fn line(&self) -> usize {
        1 + self.source.text[..self.range.start].matches('\n').count()
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{:?}", self.source.name, self.range)
    }
}

/// Where a rule was written. It displays as `frames.toml:12` or `--task PaintLine`.
#[derive(Clone, Debug)]
pub struct Origin {
    pub(crate) span: Span,
    pub(crate) is_flag: bool,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = printable(&self.span.source.name);
        if self.is_flag {
            write!(f, "{name} {}", printable(self.span.text()))
        } else {
            write!(f, "{name}:{}", self.span.line())
        }
    }
}

/// Replaces the characters that a terminal would obey.
pub(crate) fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() && c != '\t' { char::REPLACEMENT_CHARACTER } else { c }).collect()
}

/// A string from a source, which can tell where each of its characters was written.
#[derive(Clone, Debug)]
pub struct Text {
    decoded: String,
    /// The TOML value with its quotes, or unquoted text.
    pub(crate) span: Span,
}

impl Text {
    pub(crate) fn new(decoded: impl Into<String>, span: Span) -> Text {
        Text { decoded: decoded.into(), span }
    }

    /// The string, without the spaces around it.
    pub fn as_str(&self) -> &str {
        self.decoded.trim()
    }

    /// Where a range of [`Text::as_str`] was written.
    pub(crate) fn locate(&self, range: Range<usize>) -> Span {
        let trimmed = self.decoded.len() - self.decoded.trim_start().len();
        let written = |offset| self.span.range.start + self.written_offset(trimmed + offset);
        self.span.at(written(range.start)..written(range.end))
    }

    /// Walks the literal beside its value, since quotes and escapes make the two differ in length.
    fn written_offset(&self, decoded_offset: usize) -> usize {
        let literal = self.span.text();
        if literal == self.decoded {
            return decoded_offset;
        }
        let has_escapes = literal.starts_with('"');
        let mut rest = match literal.strip_prefix("\"\"\"").or_else(|| literal.strip_prefix("'''")) {
            Some(body) => body.strip_prefix("\r\n").or_else(|| body.strip_prefix('\n')).unwrap_or(body),
            None => literal.strip_prefix(['"', '\'']).unwrap_or(literal),
        };
        for (offset, character) in self.decoded.char_indices() {
            while has_escapes
                && let Some(continued) = rest.strip_prefix('\\')
                && continued.starts_with(char::is_whitespace)
            {
                rest = continued.trim_start();
            }
            if offset >= decoded_offset {
                break;
            }
            let length = match rest.as_bytes() {
                [b'\\', b'U', ..] if has_escapes => 10,
                [b'\\', b'u', ..] if has_escapes => 6,
                [b'\\', b'x', ..] if has_escapes => 4,
                [b'\\', ..] if has_escapes => 2,
                [b'\r', b'\n', ..] if character == '\n' => 2,
                _ => character.len_utf8(),
            };
            rest = rest.get(length..).unwrap_or("");
        }
        literal.len() - rest.len()
    }
}
