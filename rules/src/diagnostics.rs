//! Mistakes in rules, shown as a compiler shows them.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::source::{Span, printable};

/// Past this many, the input is probably not a rules file at all.
const MOST_RENDERED: usize = 100;

/// One mistake.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    message: String,
    help: Option<String>,
    span: Option<Span>,
}

impl Diagnostic {
    pub(crate) fn new(span: &Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic::maybe_at(Some(span), message)
    }

    pub(crate) fn maybe_at(span: Option<&Span>, message: impl Into<String>) -> Diagnostic {
        Diagnostic { message: printable(&message.into()), help: None, span: span.cloned() }
    }

    pub(crate) fn with_help(mut self, help: impl AsRef<str>) -> Diagnostic {
        self.help = Some(printable(help.as_ref()));
        self
    }

    /// Suggests the choice nearest to what was written, or lists the choices when none is near.
    pub(crate) fn with_choices(self, written: &str, choices: &[impl AsRef<str>]) -> Diagnostic {
        const MOST_LISTED: usize = 24;
        let choices: Vec<&str> = choices.iter().map(AsRef::as_ref).collect();
        match nearest(written, &choices) {
            Some(choice) => self.with_help(format!("did you mean `{choice}`?")),
            None if choices.is_empty() => self,
            None => {
                let listed = choices[..choices.len().min(MOST_LISTED)].join("`, `");
                let more = if choices.len() > MOST_LISTED { ", …" } else { "" };
                self.with_help(format!("the choices are `{listed}`{more}"))
            }
        }
    }

    /// The cause, in one line.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// How to mend it.
    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }

    /// The source text that the rendering underlines.
    pub fn underlined(&self) -> Option<&str> {
        self.span.as_ref().map(Span::text)
    }

    fn group(&self) -> Group<'_> {
        Group::with_title(Level::ERROR.primary_title(&self.message))
            .elements(self.span.as_ref().map(snippet))
            .elements(self.help.as_ref().map(|help| Level::HELP.message(help)))
    }
}

/// The first line of a span, made printable piece by piece so that the underline stays in place.
fn snippet(span: &Span) -> Snippet<'static, annotate_snippets::Annotation<'static>> {
    let text = &span.source.text;
    let start = span.range.start;
    let line_start = text[..start].rfind('\n').map_or(0, |newline| newline + 1);
    let line_end = text[start..].find(['\r', '\n']).map_or(text.len(), |length| start + length);
    let end = span.range.end.min(line_end);
    let [before, marked, after] = [line_start..start, start..end, end..line_end].map(|r| printable(&text[r]));
    let underline = before.len()..before.len() + marked.len();
    Snippet::source(before + &marked + &after)
        .path(printable(&span.source.name))
        .line_start(span.line())
        .annotation(AnnotationKind::Primary.span(underline))
}

fn nearest<'a>(written: &str, choices: &[&'a str]) -> Option<&'a str> {
    const LONGEST_COMPARED: usize = 200;
    if written.len() > LONGEST_COMPARED {
        return None;
    }
    let written = written.to_lowercase();
    let distances =
        choices.iter().map(|&choice| (strsim::osa_distance(&written, &choice.to_lowercase()), choice));
    let (distance, choice) = distances.min_by_key(|&(distance, _)| distance)?;
    (distance <= written.len().div_ceil(3) && distance < written.len()).then_some(choice)
}

/// Every mistake found. It displays without colour.
#[derive(Clone, Debug, Default)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    pub fn as_slice(&self) -> &[Diagnostic] {
        &self.0
    }

    /// File, line, underline, cause and help for each mistake, with no final newline.
    pub fn render(&self, colour: bool) -> String {
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        let mut blocks: Vec<String> =
            self.0.iter().take(MOST_RENDERED).map(|mistake| renderer.render(&[mistake.group()])).collect();
        if self.0.len() > MOST_RENDERED {
            blocks.push(format!("… and {} more mistakes", self.0.len() - MOST_RENDERED));
        }
        blocks.join("\n\n")
    }

    /// Adds the mistakes that are new, saying of each where it arose.
    pub fn absorb(&mut self, others: Diagnostics, place: &str) {
        for mut mistake in others.0 {
            let same = |known: &Diagnostic| {
                known.span == mistake.span && known.message.starts_with(&mistake.message)
            };
            if !self.0.iter().take(MOST_RENDERED + 1).any(same) {
                mistake.message = format!("{} (in {})", mistake.message, printable(place));
                self.push(mistake);
            }
        }
    }

    pub(crate) fn push(&mut self, mistake: Diagnostic) {
        self.0.push(mistake);
    }

    pub(crate) fn error(&mut self, span: &Span, message: impl Into<String>) {
        self.push(Diagnostic::new(span, message));
    }

    /// Notes a failure, so that checking can go on to the next mistake.
    pub(crate) fn keep<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|mistake| self.push(mistake)).ok()
    }

    /// The value if nothing went wrong, or else the mistakes in the order of their files and lines.
    pub(crate) fn into_result<T>(mut self, value: T) -> Result<T, Diagnostics> {
        fn place(mistake: &Diagnostic) -> Option<(&str, usize)> {
            mistake.span.as_ref().map(|span| (span.source.name.as_str(), span.range.start))
        }
        self.0.sort_by(|a, b| place(a).cmp(&place(b)));
        self.0.dedup_by(|a, b| place(a) == place(b) && a.message == b.message);
        if self.0.is_empty() { Ok(value) } else { Err(self) }
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

impl std::error::Error for Diagnostics {}
