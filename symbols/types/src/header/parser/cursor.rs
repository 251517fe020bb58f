//! Moving through the tokens.

use std::ops::Range;

use super::Parser;
use crate::header::MAX_NESTING;
use crate::header::error::{ParseError, Problem, Result};
use crate::header::lexer::is_word;

/// Scopes repeat in the name of everything inside them, so a long name would cost memory many times over.
const MAX_NAME_BYTES: usize = 1024;

impl Parser<'_> {
    /// The next token's text, which is empty at the end.
    pub(super) fn peek(&self) -> &str {
        self.peek_at(0)
    }

    pub(super) fn peek_at(&self, ahead: usize) -> &str {
        self.tokens.get(self.position + ahead).map_or("", |token| &token.text)
    }

    pub(super) fn span(&self) -> Range<usize> {
        self.tokens.get(self.position).map_or(self.text_length..self.text_length, |token| token.span.clone())
    }

    pub(super) fn previous_span(&self) -> Range<usize> {
        self.tokens[..self.position].last().map_or(0..0, |token| token.span.clone())
    }

    /// From `start` to the end of the last token taken.
    pub(super) fn span_from(&self, start: &Range<usize>) -> Range<usize> {
        start.start..self.previous_span().end.max(start.end)
    }

    pub(super) fn take(&mut self) -> String {
        let text = self.peek().to_owned();
        self.position = self.tokens.len().min(self.position + 1);
        text
    }

    pub(super) fn eat(&mut self, text: &str) -> bool {
        let found = self.peek() == text;
        self.position += usize::from(found);
        found
    }

    pub(super) fn eat_any(&mut self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.eat(text))
    }

    pub(super) fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    pub(super) fn expect_end(&self) -> Result<()> {
        if self.peek().is_empty() { Ok(()) } else { Err(self.expected("the end")) }
    }

    pub(super) fn expected(&self, what: &str) -> ParseError {
        let found = if self.peek().is_empty() { "the end".to_owned() } else { format!("`{}`", self.peek()) };
        Problem::Expected { expected: what.to_owned(), found }.at(self.span())
    }

    /// Runs `parse` one level deeper. Every recursion of the grammar passes through here.
    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            return Err(Problem::TooDeep.at(self.span()));
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    /// Runs `parse` inside the namespace or class called `name`.
    pub(super) fn inside<T>(
        &mut self,
        name: Option<&str>,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outer = self.enclosing.len();
        let full = name.map(|name| self.qualify(name));
        if full.as_ref().is_some_and(|full| full.len() > MAX_NAME_BYTES) {
            return Err(Problem::Invalid("this name is longer than 1,024 bytes").at(self.previous_span()));
        }
        self.enclosing.extend(full);
        let result = self.nested(parse);
        self.enclosing.truncate(outer);
        result
    }

    /// Passes over one token, or over a bracket and all that it holds.
    pub(super) fn skip_tree(&mut self) -> Result<()> {
        let start = self.span();
        let mut open = 0usize;
        loop {
            match self.peek() {
                "(" | "[" | "{" => open += 1,
                ")" | "]" | "}" if open > 0 => open -= 1,
                "" if open > 0 => return Err(Problem::Unclosed("bracket").at(start)),
                ")" | "]" | "}" | "" => return Err(self.expected("`;`")),
                _ => {}
            }
            self.position += 1;
            if open == 0 {
                return Ok(());
            }
        }
    }

    /// Passes over an expression, up to one of `stops` or the end.
    pub(super) fn skip_until(&mut self, stops: &[&str]) -> Result<()> {
        while !stops.contains(&self.peek()) && !self.peek().is_empty() {
            self.skip_tree()?;
        }
        Ok(())
    }

    /// Passes over the rest of a declaration, to its `;` or the end of its body.
    pub(super) fn skip_declaration(&mut self) -> Result<()> {
        self.skip_until(&[";", "{"])?;
        // Braces may also hold a constructor's initialisers: `: a{1}, b{2} {}`.
        while self.peek() == "{" {
            self.skip_tree()?;
            if self.peek() == "," {
                self.skip_until(&[";", "{"])?;
            }
        }
        self.eat(";");
        Ok(())
    }

    pub(super) fn word(&mut self) -> Result<String> {
        if is_word(self.peek()) { Ok(self.take()) } else { Err(self.expected("a name")) }
    }

    /// `a::b`, without template arguments.
    pub(super) fn path(&mut self) -> Result<String> {
        self.eat("::");
        let mut name = self.word()?;
        while self.peek() == "::" && is_word(self.peek_at(1)) {
            name += &self.take();
            name += &self.take();
        }
        Ok(name)
    }

    /// `a::b<c, d>::e`, spelled as debug information spells it.
    pub(super) fn qualified_name(&mut self) -> Result<String> {
        let mut name = self.path()?;
        while self.peek() == "<" {
            self.template_arguments(&mut name)?;
            if self.peek() != "::" {
                break;
            }
            name += "::";
            name += &self.path()?;
        }
        Ok(name)
    }

    fn template_arguments(&mut self, name: &mut String) -> Result<()> {
        let start = self.span();
        let mut open = 0usize;
        loop {
            let text = self.take();
            match text.as_str() {
                "" => return Err(Problem::Unclosed("`<`").at(start)),
                "<" => open += 1,
                ">" | ">>" => open = open.saturating_sub(text.len()),
                _ => {}
            }
            let joins_words = is_word(&text) && name.ends_with(|c: char| c.is_alphanumeric() || c == '_');
            if joins_words || name.ends_with(',') || name.ends_with('>') && text.starts_with('>') {
                name.push(' ');
            }
            name.push_str(if text == ">>" { "> >" } else { &text });
            if open == 0 {
                return Ok(());
            }
        }
    }
}
