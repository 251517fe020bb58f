//! Splits demangled C++ and Rust names into tokens, so that spacing stops mattering.

pub const ANONYMOUS_NAMESPACE: &str = "(anonymous namespace)";

/// Longer symbols come before their prefixes.
const OPERATORS: [&str; 39] = [
    "->*", "<=>", "<<=", ">>=", "()", "[]", "->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||",
    "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "+", "-", "*", "/", "%", "&", "|", "^", "~", "!", "=",
    "<", ">", ",",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    Word(&'a str),
    /// What follows the word `operator`: never a bracket, comma or wildcard, whatever it looks like.
    Operator(&'a str),
    Mark(&'a str),
}

impl<'a> Token<'a> {
    pub fn text(self) -> &'a str {
        let (Token::Word(text) | Token::Operator(text) | Token::Mark(text)) = self;
        text
    }

    /// How the token changes the depth of brackets.
    pub fn nesting(self) -> isize {
        match self {
            Token::Mark("<" | "(" | "[" | "{") => 1,
            Token::Mark(">" | ")" | "]" | "}") => -1,
            _ => 0,
        }
    }
}

pub fn is_word_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

/// ABI tags are left out.
pub fn tokenize(name: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut rest = name.trim_start();
    while !rest.is_empty() {
        if let Some((_, after)) = rest.strip_prefix("[abi:").and_then(|tag| tag.split_once(']')) {
            rest = after.trim_start();
            continue;
        }
        let token = next_token(rest, &tokens);
        tokens.push(token);
        rest = rest[token.text().len()..].trim_start();
    }
    tokens
}

fn next_token<'a>(rest: &'a str, before: &[Token]) -> Token<'a> {
    // In `*operator*`, the word is only a fragment between wildcards.
    if let [.., Token::Word("operator")] = before
        && !matches!(before, [.., Token::Mark("*"), _])
        && let Some(symbol) = OPERATORS.into_iter().find(|symbol| rest.starts_with(symbol))
    {
        return Token::Operator(symbol);
    }
    if rest.starts_with(ANONYMOUS_NAMESPACE) {
        return Token::Word(ANONYMOUS_NAMESPACE);
    }
    if let Some(mark) = ["::", "->", "[]", "&&"].into_iter().find(|mark| rest.starts_with(mark)) {
        return Token::Mark(mark);
    }
    match rest.find(|c| !is_word_character(c)).unwrap_or(rest.len()) {
        0 => Token::Mark(&rest[..rest.ceil_char_boundary(1)]),
        length => Token::Word(&rest[..length]),
    }
}

/// Appends text, with a space only where two words would run together.
pub fn append(joined: &mut String, text: &str) {
    if joined.ends_with(is_word_character) && text.starts_with(is_word_character) {
        joined.push(' ');
    }
    joined.push_str(text);
}

/// Splits at each `separator` that is outside all brackets.
pub fn split<'t, 'a>(tokens: &'t [Token<'a>], separator: Token) -> impl Iterator<Item = &'t [Token<'a>]> {
    let mut depth = 0;
    tokens.split(move |&token| {
        depth += token.nesting();
        depth == 0 && token == separator
    })
}

/// For tokens that start with an opening bracket: what it encloses, and what follows its partner.
pub fn enclosed<'t, 'a>(tokens: &'t [Token<'a>]) -> (&'t [Token<'a>], &'t [Token<'a>]) {
    let Some((_, rest)) = tokens.split_first() else { return (&[], &[]) };
    let mut depth = 1;
    let close = rest.iter().position(|token| {
        depth += token.nesting();
        depth == 0
    });
    close.map_or((rest, &[]), |close| (&rest[..close], &rest[close + 1..]))
}
