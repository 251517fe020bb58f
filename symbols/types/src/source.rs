//! The questions that a type checker asks about one hooked function.

use crate::{Function, Kind, Type};

/// What is known from inside one function: its signature, and the names in its scope.
pub trait TypeSource {
    /// The function's parameters and result, if they are known.
    fn function(&self) -> Result<Option<Function>, LookupError>;

    /// A variable with a fixed address, by its qualified name: `counter`, `app::config`.
    fn global(&self, name: &str) -> Result<Option<Global>, LookupError>;

    /// A type by its qualified name, with or without a keyword: `Pixel`, `struct Pixel`, `gfx::Mode`.
    fn type_named(&self, name: &str) -> Result<Option<Type>, LookupError>;

    /// The definition of an [incomplete](Kind::Incomplete) type if there is one; else `ty` itself.
    ///
    /// This can search a whole module, so call it only when a pointee's members or size are needed.
    fn complete(&self, ty: &Type) -> Result<Type, LookupError> {
        let Kind::Incomplete(name) = ty.kind() else { return Ok(ty.clone()) };
        Ok(self.type_named(name)?.unwrap_or_else(|| ty.clone()))
    }
}

/// A variable with a fixed address.
#[derive(Clone, Debug)]
pub struct Global {
    pub ty: Type,
    /// The address as the module's file states it, before the load bias is added.
    pub address: u64,
}

/// Why a [`TypeSource`] could not answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LookupError {
    #[error("the debug information is damaged: {0}")]
    Damaged(String),
    #[error("part of the debug information is missing: {0}")]
    Missing(String),
    #[error("`{0}` has several different definitions")]
    Ambiguous(String),
    #[error("`{0}` has no fixed address: it is thread-local or was optimised away")]
    NoAddress(String),
}

/// The source for a module without debug information. It knows nothing.
#[derive(Clone, Copy, Debug)]
pub struct NoDebugInfo;

impl TypeSource for NoDebugInfo {
    fn function(&self) -> Result<Option<Function>, LookupError> {
        Ok(None)
    }

    fn global(&self, _: &str) -> Result<Option<Global>, LookupError> {
        Ok(None)
    }

    fn type_named(&self, _: &str) -> Result<Option<Type>, LookupError> {
        Ok(None)
    }
}
