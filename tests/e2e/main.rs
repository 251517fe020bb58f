//! End-to-end tests: each runs the `itt-inject` binary on a program and checks what a user would see.

#[macro_use]
mod builds;

mod analysis;
mod attach;
mod behaviour;
mod captures;
mod recording;
mod sampling;
