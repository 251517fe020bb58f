//! Splits C text into tokens.

use std::ops::Range;
use std::sync::Arc;

use super::MAX_TEXT_BYTES;
use super::error::{Problem, Result};

const LONG_PUNCTUATORS: [&str; 11] = ["...", "::", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "->"];

#[derive(Clone, Debug)]
pub struct Token {
    pub text: Arc<str>,
    pub span: Range<usize>,
    /// No other token precedes this one on its line.
    pub starts_line: bool,
    /// The cap that `#pragma pack` puts on alignments here.
    pub pack: Option<u64>,
}

pub fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| is_word_char(c) && !c.is_ascii_digit())
}

fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

pub fn tokenize(text: &str) -> Result<Vec<Token>> {
    if text.len() > MAX_TEXT_BYTES {
        return Err(Problem::TooLong.at(0..0));
    }
    let mut tokens = Vec::new();
    let mut starts_line = true;
    let mut start = 0;
    while let Some(first) = text[start..].chars().next() {
        let rest = &text[start..];
        if let Some(length) = blank_length(rest, first).map_err(|problem| problem.at(start..start + 2))? {
            starts_line |= first == '\n';
            start += length;
            continue;
        }
        let span = start..start + token_length(rest, first);
        start = span.end;
        tokens.push(Token { text: text[span.clone()].into(), span, starts_line, pack: None });
        starts_line = false;
    }
    Ok(tokens)
}

/// The length of the space, comment or line continuation that `rest` starts with.
fn blank_length(rest: &str, first: char) -> std::result::Result<Option<usize>, Problem> {
    Ok(if first.is_whitespace() || first == '\u{feff}' {
        Some(first.len_utf8())
    } else if rest.starts_with("//") {
        Some(rest.find('\n').unwrap_or(rest.len()))
    } else if let Some(comment) = rest.strip_prefix("/*") {
        Some(comment.find("*/").ok_or(Problem::Unclosed("comment"))? + 4)
    } else {
        ["\\\n", "\\\r\n"].into_iter().find(|splice| rest.starts_with(splice)).map(str::len)
    })
}

fn token_length(rest: &str, first: char) -> usize {
    if is_word_char(first) {
        let in_number = |c| first.is_ascii_digit() && matches!(c, '\'' | '.');
        rest.find(|c| !is_word_char(c) && !in_number(c)).unwrap_or(rest.len())
    } else if matches!(first, '"' | '\'') {
        quoted_length(rest, first)
    } else {
        LONG_PUNCTUATORS.into_iter().find(|p| rest.starts_with(p)).map_or(first.len_utf8(), str::len)
    }
}

/// An unclosed quote runs to the end of its line, since `#error` lines hold prose.
fn quoted_length(rest: &str, quote: char) -> usize {
    let mut chars = rest.char_indices().skip(1);
    while let Some((index, c)) = chars.next() {
        match c {
            '\\' => drop(chars.next()),
            '\n' => return index,
            _ if c == quote => return index + 1,
            _ => {}
        }
    }
    rest.len()
}
