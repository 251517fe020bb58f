//! Statistics and reports on a trace.
