//! The part of the preprocessor that a pasted header needs: plain macros, include guards and `#pragma pack`.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::error::{Problem, Result};
use super::lexer::{Token, is_word};
use super::{MAX_NESTING, MAX_TEXT_BYTES};

/// Macros without parameters. Those with parameters are left unexpanded.
pub type Macros = HashMap<Arc<str>, Vec<Token>>;

/// Obeys and removes the directives, and expands macros.
pub fn preprocess(tokens: &[Token], macros: &mut Macros) -> Result<Vec<Token>> {
    let mut state = Preprocessor {
        macros,
        output: Vec::new(),
        budget: MAX_TEXT_BYTES,
        conditions: Vec::new(),
        pack: None,
        saved_packs: Vec::new(),
    };
    let mut lines = tokens.chunk_by(|_, next| !next.starts_line).peekable();
    while let Some(line) = lines.next() {
        if &*line[0].text == "#" {
            state.directive(line, lines.peek().copied().unwrap_or_default())?;
        } else if state.is_active() {
            line.iter().try_for_each(|token| state.expand(token, &token.span, &mut Vec::new()))?;
        }
    }
    Ok(state.output)
}

#[derive(Clone, Copy, PartialEq)]
enum Branch {
    Taken,
    /// No branch of this `#if` has been taken yet.
    Waiting,
    Finished,
}

struct Preprocessor<'a> {
    macros: &'a mut Macros,
    output: Vec<Token>,
    /// Bytes that expansion may still visit.
    budget: usize,
    conditions: Vec<Branch>,
    pack: Option<u64>,
    saved_packs: Vec<Option<u64>>,
}

fn texts(line: &[Token]) -> Vec<&str> {
    line.iter().map(|token| &*token.text).collect()
}

impl Preprocessor<'_> {
    fn is_active(&self) -> bool {
        self.conditions.last().is_none_or(|&branch| branch == Branch::Taken)
    }

    fn directive(&mut self, line: &[Token], next_line: &[Token]) -> Result<()> {
        let span = line[0].span.start..line[line.len() - 1].span.end;
        let words = texts(&line[1..]);
        let decide = |this: &Self| match this.condition(&words, &texts(next_line)) {
            Some(true) => Ok(Branch::Taken),
            Some(false) => Ok(Branch::Waiting),
            None => Err(Problem::UnknownCondition.at(span.clone())),
        };
        match words[..] {
            ["if" | "ifdef" | "ifndef", ..] => {
                let branch = if self.is_active() { decide(self)? } else { Branch::Finished };
                self.conditions.push(branch);
            }
            ["elif" | "else", ..] => {
                let branch = match self.conditions.pop() {
                    Some(Branch::Waiting) => decide(self)?,
                    Some(_) => Branch::Finished,
                    None => return Err(Problem::UnknownCondition.at(span)),
                };
                self.conditions.push(branch);
            }
            ["endif", ..] => drop(self.conditions.pop()),
            _ if !self.is_active() => {}
            ["define", name, ..] if is_word(name) => {
                let has_parameters = words.get(2) == Some(&"(") && line[3].span.start == line[2].span.end;
                if !has_parameters {
                    self.macros.insert(name.into(), line[3..].to_vec());
                }
            }
            ["undef", name] => drop(self.macros.remove(name)),
            ["pragma", "pack", "(", ref arguments @ .., ")"] => {
                self.set_pack(arguments)
                    .ok_or(Problem::Unsupported("this form of `#pragma pack`").at(span))?;
            }
            _ => {}
        }
        Ok(())
    }

    /// The truth of a condition, if the text itself settles it.
    fn condition(&self, words: &[&str], next_line: &[&str]) -> Option<bool> {
        // Headers are read as C, so `extern "C"` wrappers drop out.
        let defined =
            |name| (self.macros.contains_key(name) || name == "__cplusplus").then(|| name != "__cplusplus");
        match *words {
            ["else", ..] | [_, "1"] => Some(true),
            [_, "0"] => Some(false),
            ["ifdef", name] | [_, "defined", name] | [_, "defined", "(", name, ")"] => defined(name),
            ["ifndef", name] | [_, "!", "defined", name] | [_, "!", "defined", "(", name, ")"] => {
                let is_guard = next_line.starts_with(&["#", "define", name]);
                defined(name).map(|defined| !defined).or(is_guard.then_some(true))
            }
            _ => None,
        }
    }

    fn set_pack(&mut self, arguments: &[&str]) -> Option<()> {
        let bytes = |text: &str| text.parse::<u64>().ok().filter(|n| n.is_power_of_two());
        match *arguments {
            [] => self.pack = None,
            ["pop"] => self.pack = self.saved_packs.pop().flatten(),
            ["push"] => self.saved_packs.push(self.pack),
            ["push", ",", cap] => self.saved_packs.push(self.pack.replace(bytes(cap)?)),
            [cap] => self.pack = Some(bytes(cap)?),
            _ => return None,
        }
        Some(())
    }

    /// Emits `token`, or what it expands to, blaming the macro's use at `span` for any later mistake.
    fn expand(&mut self, token: &Token, span: &Range<usize>, expanding: &mut Vec<Arc<str>>) -> Result<()> {
        self.budget = self.budget.checked_sub(token.text.len()).ok_or(Problem::TooLong.at(span.clone()))?;
        let Some(body) = self.macros.get(&token.text).filter(|_| !expanding.contains(&token.text)).cloned()
        else {
            self.output.push(Token { span: span.clone(), pack: self.pack, ..token.clone() });
            return Ok(());
        };
        if expanding.len() == MAX_NESTING {
            return Err(Problem::TooDeep.at(span.clone()));
        }
        expanding.push(token.text.clone());
        body.iter().try_for_each(|inner| self.expand(inner, span, expanding))?;
        expanding.pop();
        Ok(())
    }
}
