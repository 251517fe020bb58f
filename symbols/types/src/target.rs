//! What a module's declarations leave unsaid.

use crate::Convention;

/// The platform that a module was built for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Target {
    pub convention: Convention,
    pub cxx_library: CxxLibrary,
}

/// The C++ library, which decides the layout of a declared `std::string` or `std::string_view`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CxxLibrary {
    /// libstdc++.
    #[default]
    Gnu,
    /// libc++.
    Llvm,
}
