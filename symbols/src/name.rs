//! What a symbol is called in the source.

use cpp_demangle::DemangleOptions;

/// These mark code that bears a function's name, but whose calls are not that function's: the chooser among
/// its versions, the body of a parallel loop, the later steps of a coroutine.
const HELPER_SUFFIXES: [&str; 9] =
    ["resolver", "_omp_", "omp_outlined", "_loopfn", "extracted", "actor", "resume", "destroy", "cleanup"];

/// The part that a symbol plays in a call of its function. A call may pass through several, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// A deleting destructor, which calls the plain one.
    Wrapper,
    Whole,
    /// The destructor of all but the virtual bases, which the whole one may call.
    Base,
    /// What is left after the compiler has split off the function's first test.
    Remainder,
    /// Rarely run code, which is jumped to and never called.
    Cold,
}

impl Role {
    pub fn of(symbol: &str) -> Self {
        let has_suffix = |wanted| symbol.split('.').skip(1).any(|suffix| suffix == wanted);
        if symbol.ends_with("D0Ev") {
            Self::Wrapper
        } else if symbol.ends_with("D2Ev") {
            Self::Base
        } else if !symbol.contains('.') {
            Self::Whole
        } else if has_suffix("cold") || has_suffix("__part") {
            Self::Cold
        } else if has_suffix("part") {
            Self::Remainder
        } else {
            Self::Whole
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    /// Without parameters, return type, Rust's hash or the suffix of a compiler's clone.
    pub qualified: String,
    /// For C++: `(char const*, int) const`.
    pub parameters: Option<String>,
}

impl Name {
    pub fn of(symbol: &str) -> Self {
        let plain = |qualified: &str| Self { qualified: qualified.to_owned(), parameters: None };
        if let Some((stem, suffixes)) = symbol.split_once('.')
            && suffixes
                .split('.')
                .any(|suffix| HELPER_SUFFIXES.iter().any(|helper| suffix.starts_with(helper)))
        {
            return plain(&format!("{}.{suffixes}", Self::of(stem).qualified));
        }
        if let Some(name) = rust_name(symbol) {
            return plain(&name);
        }
        let original =
            symbol.split_once('.').map_or(symbol, |(stem, _)| if stem.is_empty() { symbol } else { stem });
        cxx_name(original).unwrap_or_else(|| plain(original))
    }
}

fn rust_name(symbol: &str) -> Option<String> {
    // Without its hash, a legacy Rust symbol is a C++ one.
    let mangled = if symbol.starts_with("_R") {
        symbol.split('.').next()?
    } else {
        let hash = symbol.strip_prefix("_ZN").and(symbol.rfind("17h"))?;
        symbol.get(..hash + "17h0123456789abcdefE".len())?
    };
    rustc_demangle::try_demangle(mangled).ok().map(|name| format!("{name:#}"))
}

fn cxx_name(symbol: &str) -> Option<Name> {
    let parsed = cpp_demangle::Symbol::new(symbol.strip_prefix("_Z").and(Some(symbol))?).ok()?;
    let options = DemangleOptions::new().no_return_type();
    let whole = parsed.demangle_with_options(&options).ok()?;
    let qualified = parsed.demangle_with_options(&options.no_params()).ok()?;
    let parameters = whole.strip_prefix(&qualified).filter(|rest| rest.starts_with('(')).map(str::to_owned);
    Some(Name { qualified, parameters })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_their_mangling_and_clone_suffix() {
        for (symbol, qualified, parameters) in [
            ("PaintLine", "PaintLine", None),
            ("scale.constprop.0", "scale", None),
            ("scale.resolver", "scale.resolver", None),
            ("render._omp_fn.0", "render._omp_fn.0", None),
            ("_Z3geni.resume", "gen.resume", None),
            ("_ZNK3geo5Shape4areaEPKci.isra.0", "geo::Shape::area", Some("(char const*, int) const")),
            ("_Z3maxIiET_S0_S0_", "max<int>", Some("(int, int)")),
            ("_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write", None),
            ("_RNvCs1234_7mycrate3foo", "mycrate::foo", None),
            ("_Zgarbage", "_Zgarbage", None),
        ] {
            let name = Name::of(symbol);
            assert_eq!((name.qualified.as_str(), name.parameters.as_deref()), (qualified, parameters));
        }
    }

    #[test]
    fn parts_of_a_function_are_told_apart() {
        let roles = ["_ZN1AD0Ev", "cold", "f.isra.0", "f.part.0", "f.part.0.cold", "f.cold.1"].map(Role::of);
        assert_eq!(roles, [Role::Wrapper, Role::Whole, Role::Whole, Role::Remainder, Role::Cold, Role::Cold]);
    }
}
