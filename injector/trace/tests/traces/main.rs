//! Traces as our own reader and as Perfetto's trace processor see them.

mod bad_input;
mod in_perfetto;
mod round_trip;
mod support;
