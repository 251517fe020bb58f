//! C and simple C++ declarations, as people paste them from a header.
//!
//! Parsers of whole C files need preprocessed text in which every type is declared. Pasted text has
//! neither property, so this parser is written for it.

mod builtin;
mod error;
mod integer;
mod layout;
mod lexer;
mod parser;
mod preprocessor;
mod scope;

use std::borrow::Cow;

pub use error::{ParseError, Problem};
use parser::Parser;
use scope::Scope;

use crate::{Function, Global, LookupError, Target, Type, TypeSource};

const MAX_TEXT_BYTES: usize = 1 << 20;
/// How deeply brackets, operators and macros may nest.
const MAX_NESTING: usize = 64;

/// Declared types, laid over another [`TypeSource`] that supplies the names they leave undefined.
///
/// A text may be 1 MiB long and nest 64 levels deep.
pub struct Declarations<'a> {
    scope: Scope,
    target: Target,
    fallback: &'a dyn TypeSource,
}

impl<'a> Declarations<'a> {
    /// Reads the types and constants that `text` declares, and passes over its functions and variables.
    pub fn parse(text: &str, target: Target, fallback: &'a dyn TypeSource) -> Result<Self, ParseError> {
        let mut declarations = Self { scope: Scope::default(), target, fallback };
        declarations.add(text)?;
        Ok(declarations)
    }

    /// Reads one more text, which may use what the earlier ones declared.
    pub fn add(&mut self, text: &str) -> Result<(), ParseError> {
        self.scope = self.parser(text)?.header()?;
        Ok(())
    }

    /// Reads one function declaration and places its values by the calling convention.
    pub fn signature(&self, text: &str) -> Result<Function, ParseError> {
        self.parser(text)?.signature()
    }

    /// Reads the type in a cast or `sizeof`, such as `const struct Pixel *`.
    pub fn type_name(&self, text: &str) -> Result<Type, ParseError> {
        self.parser(text)?.whole_type_name()
    }

    /// Whether `word` can start a type: it is a keyword, or names a type here or in the fallback.
    pub fn is_type_name(&self, word: &str) -> bool {
        parser::is_type_keyword(word)
            || matches!(self.type_named(word), Ok(Some(_)) | Err(LookupError::Ambiguous(_)))
    }

    fn parser(&self, text: &str) -> Result<Parser<'_>, ParseError> {
        let tokens = lexer::tokenize(text)?;
        let mut scope = Cow::Borrowed(&self.scope);
        let mut macros = self.scope.macros.clone();
        let has_directives = tokens.iter().any(|token| &*token.text == "#");
        let tokens = preprocessor::preprocess(&tokens, &mut macros)?;
        if has_directives {
            scope.to_mut().macros = macros;
        }
        Ok(Parser::new(tokens, text.len(), scope, self.target, self.fallback))
    }
}

impl TypeSource for Declarations<'_> {
    fn function(&self) -> Result<Option<Function>, LookupError> {
        self.fallback.function()
    }

    fn global(&self, name: &str) -> Result<Option<Global>, LookupError> {
        self.fallback.global(name)
    }

    fn type_named(&self, name: &str) -> Result<Option<Type>, LookupError> {
        if let Some(ty) = self.scope.find_type(name) {
            return self.fallback.complete(&self.scope.resolve(ty)).map(Some);
        }
        match builtin::from_name(name, self.target.cxx_library) {
            Some(ty) => Ok(Some(ty)),
            None => self.fallback.type_named(name),
        }
    }
}
