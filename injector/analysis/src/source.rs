//! Where an analysis gets its events, and how it can fail.

use std::path::Path;

use itt_trace::{Completeness, Sink};

/// A recording that can be read more than once, and is the same each time.
pub trait Source {
    fn replay(&self, sink: &mut impl Sink) -> Result<Completeness, itt_trace::Error>;
}

impl Source for Path {
    fn replay(&self, sink: &mut impl Sink) -> Result<Completeness, itt_trace::Error> {
        itt_trace::read(self, sink)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Trace(#[from] itt_trace::Error),
    #[error("it has no {kind} `{wanted}`{}", alternatives(.known))]
    Absent { kind: &'static str, wanted: String, known: Vec<String> },
    #[error("it has no frames; record with a [[frame]] rule or --frame")]
    NoFrames,
}

fn alternatives(known: &[String]) -> String {
    const SHOWN: usize = 10;
    match known.len() {
        0 => String::new(),
        1..=SHOWN => format!("; it has {}", known.join(", ")),
        count => format!("; it has {} and {} more", known[..SHOWN].join(", "), count - SHOWN),
    }
}
