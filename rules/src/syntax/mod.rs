//! The small languages inside TOML strings.

pub mod duration;
pub mod expression;
pub mod name_template;
