//! Reads what gcc, clang and rustc really write.

mod damage;
mod finding;
mod formats;
mod languages;
mod optimised;
mod placement;
mod support;
