//! One spelling for each C++ name and type, so that what a person writes equals what a demangler prints.

use super::tokens::{Token, append, enclosed, split};

/// Arguments nested deeper than this are compared token by token.
const DEEPEST: usize = 24;

const BUILT_IN_WORDS: [&str; 7] = ["signed", "unsigned", "short", "long", "int", "char", "double"];
const INLINE_NAMESPACES: [&str; 2] = ["__cxx11", "__1"];
const DEFAULT_ARGUMENTS: [&str; 6] = [
    "std::allocator<",
    "std::char_traits<",
    "std::default_delete<",
    "std::less<",
    "std::hash<",
    "std::equal_to<",
];
/// Each of these is `std::basic_NAME<char>`, and with a `w` before it, `std::basic_NAME<wchar_t>`.
const CHARACTER_TEMPLATES: [&str; 11] = [
    "string",
    "string_view",
    "istream",
    "ostream",
    "iostream",
    "ifstream",
    "ofstream",
    "fstream",
    "istringstream",
    "ostringstream",
    "stringstream",
];

/// One scope of a qualified name: `vector<int>` in `std::vector<int>::size`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Segment {
    pub name: String,
    pub arguments: Option<Vec<String>>,
}

pub fn segments(tokens: &[Token]) -> Vec<Segment> {
    segments_at(tokens, 0)
}

/// The types of a parameter list, given without its parentheses.
pub fn parameter_types(tokens: &[Token]) -> Vec<String> {
    match tokens {
        [] | [Token::Word("void")] => Vec::new(),
        _ => split(tokens, Token::Mark(",")).map(|tokens| spell_type(tokens, 0, true)).collect(),
    }
}

pub fn spell(segments: &[Segment]) -> String {
    let spell_segment = |segment: &Segment| match &segment.arguments {
        Some(arguments) => format!("{}<{}>", segment.name, arguments.join(",")),
        None => segment.name.clone(),
    };
    segments.iter().map(spell_segment).collect::<Vec<_>>().join("::")
}

pub fn spell_without_arguments(segments: &[Segment]) -> String {
    segments.iter().map(|segment| segment.name.as_str()).collect::<Vec<_>>().join("::")
}

fn segments_at(tokens: &[Token], depth: usize) -> Vec<Segment> {
    let tokens = tokens.strip_prefix(&[Token::Mark("::")]).unwrap_or(tokens);
    let mut segments: Vec<Segment> = Vec::new();
    for tokens in split(tokens, Token::Mark("::")) {
        let mut segment = segment(tokens, depth);
        let in_std = segments.first().is_some_and(|first| first.name == "std");
        if in_std && INLINE_NAMESPACES.contains(&segment.name.as_str()) {
            continue;
        }
        if in_std {
            normalize_standard_template(&mut segment);
        }
        match segments.last_mut() {
            // Rust's `max::<i32>`.
            Some(last) if segment.name.is_empty() && last.arguments.is_none() => {
                last.arguments = segment.arguments
            }
            _ => segments.push(segment),
        }
    }
    segments
}

fn segment(mut tokens: &[Token], depth: usize) -> Segment {
    let mut segment = Segment::default();
    while let [first, rest @ ..] = tokens {
        tokens = if *first == Token::Mark("<") {
            let (inside, after) = enclosed(tokens);
            segment.arguments = Some(type_list(inside, depth));
            after
        } else {
            append(&mut segment.name, first.text());
            rest
        };
    }
    segment
}

fn normalize_standard_template(segment: &mut Segment) {
    let Some(arguments) = &mut segment.arguments else {
        let (name, character) =
            segment.name.strip_prefix('w').map_or((segment.name.as_str(), "char"), |name| (name, "wchar_t"));
        if CHARACTER_TEMPLATES.contains(&name) {
            *segment = Segment { name: format!("basic_{name}"), arguments: Some(vec![character.to_owned()]) };
        }
        return;
    };
    while let [_, .., last] = arguments.as_slice()
        && DEFAULT_ARGUMENTS.iter().any(|default| last.starts_with(default))
    {
        arguments.pop();
    }
}

fn type_list(tokens: &[Token], depth: usize) -> Vec<String> {
    split(tokens, Token::Mark(",")).map(|tokens| spell_type(tokens, depth + 1, false)).collect()
}

fn spell_type(tokens: &[Token], depth: usize, is_parameter: bool) -> String {
    let mut spelled = String::new();
    if depth > DEEPEST {
        tokens.iter().for_each(|token| append(&mut spelled, token.text()));
        return spelled;
    }
    let (base, mut qualifiers, declarator) = specifiers(tokens, depth);
    let declarator = if is_parameter { parameter_declarator(declarator) } else { declarator.to_vec() };
    if is_parameter && declarator.is_empty() {
        qualifiers.clear();
    }
    spelled = base;
    qualifiers.into_iter().for_each(|qualifier| append(&mut spelled, qualifier));
    let mut rest = declarator.as_slice();
    while let [first, after @ ..] = rest {
        append(&mut spelled, first.text());
        rest = match first {
            Token::Mark(open @ ("(" | "<")) => {
                let (inside, after) = enclosed(rest);
                spelled += &type_list(inside, depth).join(",");
                spelled += if *open == "(" { ")" } else { ">" };
                after
            }
            _ => after,
        };
    }
    spelled
}

/// Splits a type into its base, the base's qualifiers, and the pointers and references that follow.
fn specifiers<'t, 'a>(mut tokens: &'t [Token<'a>], depth: usize) -> (String, Vec<&'a str>, &'t [Token<'a>]) {
    let (mut qualifiers, mut built_in, mut named) = (Vec::new(), Vec::new(), None);
    while let [first, rest @ ..] = tokens {
        tokens = match *first {
            Token::Word("struct" | "class" | "union" | "enum") => rest,
            Token::Word(word @ ("const" | "volatile")) => {
                qualifiers.push(word);
                rest
            }
            Token::Word(word) if named.is_none() && BUILT_IN_WORDS.contains(&word) => {
                built_in.push(word);
                rest
            }
            Token::Word(_) | Token::Mark("::") if named.is_none() && built_in.is_empty() => {
                let (path, rest) = split_path(tokens);
                named = Some(spell(&segments_at(path, depth)));
                rest
            }
            _ => break,
        };
    }
    qualifiers.sort_unstable();
    let base = match named {
        Some(name) => standard_typedef(&name).map_or(name, str::to_owned),
        None => spell_built_in(&built_in),
    };
    (base, qualifiers, tokens)
}

/// Splits off the qualified name that the tokens start with.
fn split_path<'t, 'a>(tokens: &'t [Token<'a>]) -> (&'t [Token<'a>], &'t [Token<'a>]) {
    let mut rest = if let [Token::Word(_), rest @ ..] = tokens { rest } else { tokens };
    loop {
        rest = match rest {
            [Token::Mark("::"), Token::Word(_), after @ ..] | [Token::Mark("::"), after @ ..] => after,
            [Token::Mark("<"), ..] => enclosed(rest).1,
            _ => return tokens.split_at(tokens.len() - rest.len()),
        };
    }
}

/// Drops what is no part of a function's type: the parameter's name and its outermost qualifiers.
fn parameter_declarator<'a>(tokens: &[Token<'a>]) -> Vec<Token<'a>> {
    if let [element @ .., Token::Mark("[]")] = tokens {
        let is_name =
            |token: &Token| matches!(token, Token::Word(word) if !matches!(*word, "const" | "volatile"));
        return element.iter().copied().filter(|token| !is_name(token)).chain([Token::Mark("*")]).collect();
    }
    let length = tokens.iter().rposition(|token| !matches!(token, Token::Word(_))).map_or(0, |last| last + 1);
    tokens[..length].to_vec()
}

fn spell_built_in(words: &[&str]) -> String {
    let has = |word| words.contains(&word);
    let size = match words.iter().filter(|&&word| word == "long").count() {
        _ if words.is_empty() => "",
        0 if has("char") && has("signed") => "signed char",
        0 if has("char") => "char",
        0 if has("short") => "short",
        0 if has("double") => "double",
        0 => "int",
        1 if has("double") => "long double",
        1 => "long",
        _ => "long long",
    };
    if has("unsigned") { format!("unsigned {size}") } else { size.to_owned() }
}

/// Mangled names hold no typedefs. These are the meanings on 64-bit Linux.
fn standard_typedef(name: &str) -> Option<&'static str> {
    Some(match name.strip_prefix("std::").unwrap_or(name) {
        "int8_t" => "signed char",
        "uint8_t" => "unsigned char",
        "int16_t" => "short",
        "uint16_t" => "unsigned short",
        "int32_t" => "int",
        "uint32_t" => "unsigned int",
        "int64_t" | "ssize_t" | "ptrdiff_t" | "intptr_t" | "off_t" => "long",
        "uint64_t" | "size_t" | "uintptr_t" => "unsigned long",
        "FILE" => "_IO_FILE",
        _ => return None,
    })
}
