//! The code that runs inside the traced program.
//!
//! It uses no libc, so it cannot re-enter a hooked function, change `errno` or become a cancellation
//! point. It decides nothing: the injector plans the patches, and this writes them and runs the probes.
//!
//! The injector's build script compiles this crate with `--cfg payload_image` into the library that is
//! preloaded. Cargo builds it only to check it.

#![no_std]
#![allow(unsafe_code)]
#![cfg_attr(payload_image, no_builtins)]

mod control;
#[cfg(payload_image)]
mod freestanding;
mod linux;
mod record;
mod scripts;
mod session;
mod x86_64;
