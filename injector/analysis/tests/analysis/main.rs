//! Analyses of made-up traces, whose answers are known exactly.

mod causes;
mod diff;
mod export;
mod report;
mod support;
