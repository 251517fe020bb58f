//! Bounds on input, so that any file is accepted or refused quickly.

/// The size of one rules file.
pub const FILE_BYTES: usize = 1 << 20;
/// The files of one rule set, with everything they include.
pub const FILES: usize = 64;
/// Files that include files that include files.
pub const INCLUDE_DEPTH: usize = 16;
/// The size of one function or module pattern.
pub const PATTERN_BYTES: usize = 4096;
/// The size of a rule's `name`.
pub const NAME_BYTES: usize = 1024;
/// The size of one expression.
pub const EXPRESSION_BYTES: usize = 1024;
/// Operators and parentheses inside one another.
pub const EXPRESSION_DEPTH: usize = 64;
/// The untyped `arg0`, `arg1` and so on.
pub const INTEGER_ARGUMENTS: usize = 32;
/// The untyped `farg0`, `farg1` and so on. Later ones lie on the stack, among the integers.
pub const FLOAT_ARGUMENTS: usize = 8;
/// The captures of one rule.
pub const CAPTURES: usize = 64;
/// The expressions of one capture.
pub const LIST_LENGTH: usize = 64;
/// The elements kept of a string or array when the capture has no `max`.
pub const DEFAULT_MAX: u32 = 1024;
/// The largest `max`.
pub const LARGEST_MAX: u32 = 65_536;
