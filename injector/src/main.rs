//! Records frames and tasks of a program that nobody instrumented.
fn main() {}
