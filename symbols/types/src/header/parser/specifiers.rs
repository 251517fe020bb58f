//! The part of a declaration before the name: `static const unsigned long`, `struct Pixel`.

use std::ops::Range;

use super::Parser;
use crate::header::builtin::{self, TYPE_KEYWORDS};
use crate::header::error::{Problem, Result};
use crate::header::layout::Attributes;
use crate::header::lexer::is_word;
use crate::header::scope::TAG_KEYWORDS;
use crate::{Kind, Type};

/// Words that change nothing about a value's bytes.
pub const QUALIFIERS: [&str; 13] = [
    "const",
    "__const",
    "volatile",
    "__volatile__",
    "restrict",
    "__restrict",
    "__restrict__",
    "_Nonnull",
    "_Nullable",
    "_Null_unspecified",
    "__cdecl",
    "__stdcall",
    "_Atomic",
];
const STORAGE_WORDS: [&str; 14] = [
    "inline",
    "__inline",
    "__inline__",
    "register",
    "mutable",
    "explicit",
    "constexpr",
    "typename",
    "_Noreturn",
    "__extension__",
    "__thread",
    "_Thread_local",
    "thread_local",
    "virtual",
];

pub fn is_type_keyword(word: &str) -> bool {
    TYPE_KEYWORDS.contains(&word) || TAG_KEYWORDS.contains(&word) || QUALIFIERS.contains(&word)
}

/// Whether `word` looks like `SQLITE_API` or `APIENTRY`, whose definition was not pasted.
pub fn looks_like_macro(word: &str) -> bool {
    is_word(word) && word.len() > 2 && !word.contains(char::is_lowercase)
}

pub struct Specifiers {
    pub ty: Type,
    pub span: Range<usize>,
    pub attributes: Attributes,
    pub is_typedef: bool,
    pub is_static: bool,
    pub is_virtual: bool,
    pub is_constant: bool,
    /// A word such as `SQLITE_API` was passed over.
    pub has_unknown_macro: bool,
}

impl Parser<'_> {
    pub(super) fn at_known_type(&self) -> bool {
        is_type_keyword(self.peek()) || self.peek() == "std" || self.known_type(self.peek()).is_some()
    }

    pub(super) fn specifiers(&mut self) -> Result<Specifiers> {
        let start = self.span();
        let mut attributes = Attributes::default();
        let mut modifiers = Vec::new();
        let mut keywords = Vec::new();
        let mut named = None;
        let mut has_unknown_macro = false;
        loop {
            let word = self.peek();
            let has_type = named.is_some() || !keywords.is_empty();
            if word == "_Atomic" && self.peek_at(1) == "(" && !has_type {
                self.position += 2;
                named = Some(self.nested(Self::type_name)?);
                self.expect(")")?;
            } else if let Some(modifier) =
                QUALIFIERS.iter().chain(&STORAGE_WORDS).chain(&["typedef", "static"]).find(|m| **m == word)
            {
                modifiers.push(*modifier);
                self.position += 1;
            } else if let Some(keyword) = TYPE_KEYWORDS.iter().find(|k| **k == word && named.is_none()) {
                keywords.push(*keyword);
                self.position += 1;
            } else if self.eat("extern") {
                self.eat_any(&["\"C\"", "\"C++\""]);
            } else if self.attributes(&mut attributes)? {
            } else if has_type {
                break;
            } else if self.peek() == "enum" {
                named = Some(self.enumeration()?);
            } else if TAG_KEYWORDS.contains(&self.peek()) {
                named = Some(self.record()?);
            } else if self.at_export_macro() {
                has_unknown_macro = true;
                self.position += 1;
            } else if is_word(self.peek()) || self.peek() == "::" {
                let name = self.qualified_name()?;
                named = Some(self.known_type(&name).unwrap_or_else(|| Type::new(Kind::Incomplete(name))));
            } else {
                return Err(self.expected("a type"));
            }
        }
        let span = self.span_from(&start);
        let ty = named.or_else(|| builtin::from_keywords(&keywords));
        let ty = ty.ok_or(Problem::Invalid("these words do not make a type").at(span.clone()))?;
        Ok(Specifiers {
            ty,
            span,
            attributes,
            has_unknown_macro,
            is_typedef: modifiers.contains(&"typedef"),
            is_static: modifiers.contains(&"static"),
            is_virtual: modifiers.contains(&"virtual"),
            is_constant: modifiers.contains(&"const") || modifiers.contains(&"constexpr"),
        })
    }

    /// Whether an unknown macro comes here, and the real type after it: `SQLITE_API int`.
    fn at_export_macro(&self) -> bool {
        if !looks_like_macro(self.peek()) || self.known_type(self.peek()).is_some() {
            return false;
        }
        let mut rest = (1..8).map(|ahead| self.peek_at(ahead)).filter(|word| !QUALIFIERS.contains(word));
        let (next, after) = (rest.next().unwrap_or(""), rest.next().unwrap_or(""));
        let continues = is_word(after) && !after.starts_with("__") || matches!(after, "*" | "&" | "::" | "<");
        is_type_keyword(next) || is_word(next) && continues
    }

    /// A type without a name: `char *(*)[4]`.
    pub(super) fn type_name(&mut self) -> Result<Type> {
        let specifiers = self.specifiers()?;
        let declarator = self.declarator(&specifiers)?;
        match declarator.name {
            None => Ok(declarator.ty),
            Some(name) => {
                let expected = "the end of the type".to_owned();
                Err(Problem::Expected { expected, found: format!("`{name}`") }.at(declarator.name_span))
            }
        }
    }

    /// The whole text as a type.
    pub fn whole_type_name(mut self) -> Result<Type> {
        let start = self.span();
        let ty = self.type_name()?;
        self.expect_end()?;
        match ty.kind() {
            Kind::Incomplete(_) => self.sized(&ty, &self.span_from(&start)),
            _ => Ok(ty),
        }
    }
}
