//! Matches one function pattern: a symbol, a qualified name or a glob, with or without parameters.

use std::cell::OnceCell;

use super::canonical::{Segment, parameter_types, segments, spell, spell_without_arguments};
use super::hint::literal_hint;
use super::tokens::{ANONYMOUS_NAMESPACE, Token, enclosed, split, tokenize};
use super::{FunctionName, PatternError, compile_glob};
use crate::limits::PATTERN_BYTES;

/// Private-use characters stand in for wildcards while a name is made canonical, which keeps them apart
/// from the `*` and `[]` of operators and types.
const WILDCARDS: [(&str, &str); 4] =
    [("*", "\u{e000}"), ("?", "\u{e001}"), ("[", "\u{e002}"), ("]", "\u{e003}")];

#[derive(Clone, Debug)]
pub struct FunctionPattern {
    text: String,
    name: Name,
    parameters: Option<Parameters>,
    hint: Option<String>,
}

#[derive(Clone, Debug)]
enum Name {
    Exact {
        segments: Vec<Segment>,
        spelled: String,
    },
    Glob(glob::Pattern),
    /// A glob over mangled names or clone suffixes. No other glob sees those, or `*Set*` would match
    /// every function that takes a `Set`.
    SymbolGlob(glob::Pattern),
}

#[derive(Clone, Debug)]
struct Parameters {
    types: Vec<String>,
    /// `const`, `&` and the like, after the list.
    qualifiers: Vec<String>,
}

/// The names that a function answers to. They are worked out at most once for all patterns.
pub type Spellings = OnceCell<Vec<Vec<Segment>>>;

impl FunctionPattern {
    pub fn parse(text: &str) -> Result<FunctionPattern, PatternError> {
        if text.len() > PATTERN_BYTES {
            return Err(PatternError::TooLong);
        }
        let tokens = tokenize(text);
        if tokens.iter().map(|token| token.nesting()).sum::<isize>() != 0 {
            return Err(PatternError::Unbalanced);
        }
        let (name, parameters) = tokens.split_at(start_of_parameters(&tokens).unwrap_or(tokens.len()));
        if name.is_empty() {
            return Err(PatternError::Nameless);
        }
        let marked = mark_wildcards(name);
        let is_glob = marked != name;
        let segments = segments(&marked);
        let spelled = spell(&segments);
        Ok(FunctionPattern {
            text: text.to_owned(),
            hint: literal_hint(name, is_glob).map(str::to_owned),
            parameters: (!parameters.is_empty()).then(|| Parameters::parse(parameters)),
            name: if !is_glob {
                Name::Exact { segments, spelled }
            } else if text.starts_with("_Z") || text.starts_with("_R") || spelled.contains('.') {
                Name::SymbolGlob(glob_of(&spelled)?)
            } else {
                Name::Glob(glob_of(&spelled)?)
            },
        })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }

    pub fn matches(&self, function: &FunctionName, spellings: &Spellings) -> bool {
        self.text == function.symbol
            || self.matches_name(function, spellings)
                && self.parameters.as_ref().is_none_or(|wanted| wanted.matches(function.parameters))
    }

    fn matches_name(&self, function: &FunctionName, spellings: &Spellings) -> bool {
        let qualified = function.qualified;
        match &self.name {
            Name::SymbolGlob(glob) => glob.matches(function.symbol),
            _ if self.hint().is_some_and(|hint| !qualified.contains(hint)) => false,
            Name::Exact { spelled, .. } if is_canonical(qualified) => spelled == qualified,
            Name::Glob(glob) if is_canonical(qualified) => glob.matches(qualified),
            Name::Exact { segments, .. } => {
                spellings.get_or_init(|| spellings_of(qualified)).iter().any(|name| covers(segments, name))
            }
            Name::Glob(glob) => (spellings.get_or_init(|| spellings_of(qualified)).iter())
                .any(|name| glob.matches(&spell_without_arguments(name)) || glob.matches(&spell(name))),
        }
    }
}

impl Parameters {
    fn parse(tokens: &[Token]) -> Parameters {
        let (list, after) = enclosed(tokens);
        let qualifiers = after.iter().map(|token| token.text()).filter(|&text| text != "noexcept");
        Parameters { types: parameter_types(list), qualifiers: qualifiers.map(str::to_owned).collect() }
    }

    fn matches(&self, actual: Option<&str>) -> bool {
        // C and Rust symbols hold no parameters, and `main()` is a natural way to write `main`.
        let actual = Parameters::parse(&tokenize(actual.unwrap_or("()")));
        self.types == actual.types && self.qualifiers.iter().all(|wanted| actual.qualifiers.contains(wanted))
    }
}

/// The index of the parenthesis that opens a final parameter list.
fn start_of_parameters(tokens: &[Token]) -> Option<usize> {
    let is_qualifier = |token: &Token| matches!(token.text(), "const" | "volatile" | "noexcept" | "&" | "&&");
    let close = tokens.iter().rposition(|token| !is_qualifier(token))?;
    if tokens[close] != Token::Mark(")") {
        return None;
    }
    let mut depth = 0;
    tokens[..=close].iter().rposition(|token| {
        depth += token.nesting();
        depth == 0
    })
}

fn mark_wildcards<'a>(name: &[Token<'a>]) -> Vec<Token<'a>> {
    let (mut angle_depth, mut in_conversion) = (0, false);
    let mut marked = name.to_vec();
    for (index, &token) in name.iter().enumerate() {
        let previous = name[..index].last().map(|token| token.text());
        match token {
            Token::Mark("<") => angle_depth += 1,
            Token::Mark(">") => angle_depth -= 1,
            // The rest of `operator char const*` is a type.
            Token::Word(word) if previous == Some("operator") => {
                in_conversion = !matches!(word, "new" | "delete")
            }
            Token::Mark(mark) => {
                // Among template arguments, a `*` after a type makes a pointer.
                let starts_argument = mark == "*" && matches!(previous, Some("<" | ","));
                if let Some((_, stand_in)) = WILDCARDS.iter().find(|(wildcard, _)| *wildcard == mark)
                    && (starts_argument || angle_depth == 0 && !in_conversion)
                {
                    marked[index] = Token::Mark(stand_in);
                }
            }
            _ => {}
        }
    }
    marked
}

fn glob_of(marked: &str) -> Result<glob::Pattern, PatternError> {
    let escaped = glob::Pattern::escape(marked);
    compile_glob(
        &WILDCARDS.iter().fold(escaped, |glob, (wildcard, stand_in)| glob.replace(stand_in, wildcard)),
    )
}

/// Most names have just one spelling, and are compared without being parsed.
fn is_canonical(qualified: &str) -> bool {
    !qualified.starts_with("std::")
        && !qualified.bytes().any(|byte| matches!(byte, b'<' | b'[' | b'(' | b' '))
}

fn spellings_of(qualified: &str) -> Vec<Vec<Segment>> {
    let tokens = tokenize(qualified);
    let full = segments(&tokens);
    let mut short = match tokens.first() {
        // Rust's `<Type as Trait>::method` is also `Type::method`.
        Some(Token::Mark("<")) => {
            let (inside, method) = enclosed(&tokens);
            let self_type = split(inside, Token::Word("as")).next().unwrap_or_default();
            segments(&[self_type, method].concat())
        }
        _ => full.clone(),
    };
    short.retain(|segment| segment.name != ANONYMOUS_NAMESPACE);
    if short == full { vec![full] } else { vec![full, short] }
}

/// A scope written without template arguments covers all its instances.
fn covers(pattern: &[Segment], name: &[Segment]) -> bool {
    pattern.len() == name.len()
        && pattern.iter().zip(name).all(|(wanted, actual)| {
            wanted.name == actual.name && (wanted.arguments.is_none() || wanted.arguments == actual.arguments)
        })
}
