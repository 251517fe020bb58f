//! Calling conventions: from a prototype to the place of each value.

mod system_v;

use crate::{Location, Prototype};

/// A calling convention.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Convention {
    /// The System V x86-64 psABI, with the Itanium C++ ABI's rules for classes.
    #[default]
    SystemV,
}

/// Where a call's values lie: parameters at the first instruction, the result at the return.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    pub parameters: Vec<Location>,
    pub result: Location,
}

impl Convention {
    /// Places the fixed parameters and the result. A method's prototype lists `this` first.
    ///
    /// A value is [gone](Location::Gone) if its place depends on the compiler or its options.
    pub fn place(self, prototype: &Prototype) -> Placement {
        match self {
            Self::SystemV => system_v::place(prototype),
        }
    }
}
