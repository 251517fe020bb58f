//! Splits an expression into tokens.

use std::ops::Range;

use super::SyntaxError;
use super::ast::Literal;

#[derive(Clone, Debug, PartialEq)]
pub enum TokenKind {
    /// An identifier, with any `::` scopes.
    Name,
    Literal(Literal),
    Symbol,
    End,
}

#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    pub range: Range<usize>,
}

const PAIRS: [&str; 11] = ["->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "++", "--"];
const SINGLES: &str = "+-*/%&|^~!<>()[].?:,=";

/// The last token is always [`TokenKind::End`].
pub fn tokenize(text: &str) -> Result<Vec<Token<'_>>, SyntaxError> {
    let mut tokens: Vec<Token> = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let start = text.len() - rest.len();
        let (length, kind) = scan(rest, tokens.last());
        let range = start..start + length;
        let kind = kind.map_err(|message| SyntaxError::new(range.clone(), message))?;
        tokens.push(Token { kind, text: &rest[..length], range });
        rest = rest[length..].trim_start();
    }
    tokens.push(Token { kind: TokenKind::End, text: "", range: text.len()..text.len() });
    Ok(tokens)
}

/// The length and kind of the token that `rest` starts with.
fn scan(rest: &str, previous: Option<&Token>) -> (usize, Result<TokenKind, String>) {
    let is_digit = |c: char| c.is_ascii_digit();
    // The fields of a Rust tuple are numbers: `pair.0.1` holds no fraction.
    let after_operand =
        previous.is_some_and(|token| token.kind == TokenKind::Name || ")]".contains(token.text));
    let after_member = previous.is_some_and(|token| matches!(token.text, "." | "->"));
    let is_fraction = !after_operand && rest.strip_prefix('.').is_some_and(|rest| rest.starts_with(is_digit));

    if !after_member && (rest.starts_with(is_digit) || is_fraction) {
        let written = &rest[..number_length(rest)];
        let literal =
            number(written).ok_or_else(|| format!("`{written}` is not a number that fits in 64 bits"));
        (written.len(), literal.map(TokenKind::Literal))
    } else if rest.trim_start_matches("::").starts_with(is_name_character) {
        (name_length(rest), Ok(TokenKind::Name))
    } else if rest.starts_with(['"', '\'']) {
        quoted(rest)
    } else if PAIRS.iter().any(|pair| rest.starts_with(pair)) {
        (2, Ok(TokenKind::Symbol))
    } else if rest.starts_with(|c| SINGLES.contains(c)) {
        (1, Ok(TokenKind::Symbol))
    } else {
        let length = rest.ceil_char_boundary(1);
        (length, Err(format!("`{}` has no meaning in an expression", &rest[..length])))
    }
}

fn is_name_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

fn name_length(text: &str) -> usize {
    let mut rest = text;
    loop {
        let after = rest.trim_start_matches("::").trim_start_matches(is_name_character);
        if !after.starts_with("::") || after.len() == rest.len() {
            return text.len() - after.len();
        }
        rest = after;
    }
}

fn number_length(text: &str) -> usize {
    let is_hex = text.starts_with("0x") || text.starts_with("0X");
    let mut previous = ' ';
    let end = text.find(|c: char| {
        let is_exponent_sign = matches!(c, '+' | '-') && matches!(previous, 'e' | 'E') && !is_hex;
        previous = c;
        !(c.is_ascii_alphanumeric() || matches!(c, '.' | '_') || is_exponent_sign)
    });
    end.unwrap_or(text.len())
}

fn number(written: &str) -> Option<Literal> {
    let written = written.replace('_', "").to_ascii_lowercase();
    if !written.starts_with("0x") && written.contains(['.', 'e']) {
        return match written.strip_suffix('f') {
            Some(digits) => digits.parse().ok().map(Literal::Float),
            None => written.parse().ok().map(Literal::Double),
        };
    }
    let body = written.trim_end_matches(['u', 'l']);
    let suffix = &written[body.len()..];
    let (radix, digits) = match body.as_bytes() {
        [b'0', b'x', ..] => (16, &body[2..]),
        [b'0', b'b', ..] => (2, &body[2..]),
        [b'0', b'o', ..] => (8, &body[2..]),
        [b'0', _, ..] => (8, body),
        _ => (10, body),
    };
    let value = u64::from_str_radix(digits, radix).ok()?;
    let (unsigned, long) = (suffix.contains('u'), suffix.contains('l'));
    let (size, signed) = if !long && !unsigned && i32::try_from(value).is_ok() {
        (4, true)
    } else if !long && (unsigned || radix != 10) && u32::try_from(value).is_ok() {
        (4, false)
    } else {
        (8, !unsigned && i64::try_from(value).is_ok())
    };
    Some(Literal::Integer { value, size, signed })
}

/// Single quotes hold a character, as in C, or else a string, which spares escaping inside TOML.
fn quoted(text: &str) -> (usize, Result<TokenKind, String>) {
    let written = text.as_bytes();
    let quote = written[0];
    let mut bytes = Vec::new();
    let mut position = 1;
    loop {
        let (byte, length) = match &written[position..] {
            [] => return (text.len(), Err("this string has no closing quote".into())),
            [byte, ..] if *byte == quote => break,
            [b'\\', ..] => match escape(&text[position + 1..]) {
                Some((byte, length)) => (byte, 1 + length),
                None => {
                    return (text.ceil_char_boundary(position + 2), Err("unknown escape sequence".into()));
                }
            },
            [byte, ..] => (*byte, 1),
        };
        bytes.push(byte);
        position += length;
    }
    let literal = match bytes[..] {
        [byte] if quote == b'\'' => Literal::Integer { value: byte.into(), size: 1, signed: false },
        _ => Literal::String(bytes),
    };
    (position + 1, Ok(TokenKind::Literal(literal)))
}

/// The byte that the text after a backslash stands for, and the length of that text.
fn escape(text: &str) -> Option<(u8, usize)> {
    let byte = match text.bytes().next()? {
        b'x' => return Some((u8::from_str_radix(text.get(1..3)?, 16).ok()?, 3)),
        b'0'..=b'7' => {
            let length = text.bytes().take(3).take_while(|digit| matches!(digit, b'0'..=b'7')).count();
            return Some((u8::from_str_radix(&text[..length], 8).ok()?, length));
        }
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        byte @ (b'\\' | b'"' | b'\'') => byte,
        _ => return None,
    };
    Some((byte, 1))
}
