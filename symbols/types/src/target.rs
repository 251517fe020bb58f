//! What a module's declarations leave unsaid.

/// The platform that a module was built for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Target {
    pub convention: Convention,
    pub cxx_library: CxxLibrary,
}

/// A calling convention.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Convention {
    /// The System V x86-64 psABI, with the Itanium C++ ABI's rules for classes.
    #[default]
    SystemV,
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
