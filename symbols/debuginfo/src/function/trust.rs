//! Decides how far a function is bound by the calling convention.

use gimli::constants as dw;
use itt_types::{Kind, Type};

use super::location::Frame;
use super::parameters::Formals;
use crate::dwarf::{Entry, Store};
use crate::elf::FunctionSymbol;
use crate::error::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    /// Every value lies where the convention puts it.
    Whole,
    /// The same, except that LLVM lets callers pass garbage for a parameter that the function ignores.
    UsedValues,
    /// Rust's own convention is not specified, but it agrees with C's on a result that is one number or pointer.
    ScalarResult,
    /// The compiler was free to change the signature.
    None,
}

pub fn is_gcc(function: &Entry) -> Result<bool> {
    Ok(function.root()?.text(dw::DW_AT_producer)?.is_some_and(|producer| producer.starts_with("GNU ")))
}

pub fn is_scalar(ty: &Type) -> bool {
    !matches!(ty.kind(), Kind::Record(_) | Kind::Array(_) | Kind::Complex(_) | Kind::Opaque { .. })
        && ty.size().is_some_and(|size| size <= 8)
}

pub fn assess(
    store: &Store,
    frame: &Frame<'_>,
    formals: &Formals,
    types: &[Type],
    symbol: Option<FunctionSymbol>,
) -> Result<Trust> {
    let function = frame.function;
    let convention = store.holder(function, dw::DW_AT_calling_convention)?;
    let convention = convention.and_then(|holder| holder.number(dw::DW_AT_calling_convention));
    if !formals.is_whole || convention.is_some_and(|code| code != u64::from(dw::DW_CC_normal.0)) {
        return Ok(Trust::None);
    }
    let is_external = symbol.is_some_and(|symbol| symbol.is_external);
    let mut all_in_frame = true;
    for formal in &formals.list {
        all_in_frame &=
            formal.concrete.as_ref().map_or(Ok(false), |parameter| frame.is_in_frame(parameter))?;
    }
    let trust = match function.language()? {
        // Optimised code would give a scalar a location list.
        Some(dw::DW_LANG_Rust) if is_external || all_in_frame && types.iter().any(is_scalar) => {
            Trust::ScalarResult
        }
        language if !language.is_some_and(is_c_family) => Trust::None,
        // gcc changes a signature only in a clone, which has a suffix to its name and an abstract origin.
        _ if is_gcc(function)? => {
            match symbol.map_or(!function.has(dw::DW_AT_abstract_origin), |s| s.is_original) {
                true => Trust::Whole,
                false => Trust::None,
            }
        }
        _ if !looks_optimised(function, formals) => Trust::Whole,
        _ if is_external => Trust::UsedValues,
        _ => Trust::None,
    };
    Ok(trust)
}

/// clang describes call sites, and lets parameters leave the frame, only when it optimises.
fn looks_optimised(function: &Entry, formals: &Formals) -> bool {
    let has_one_place = |parameter: &Entry| {
        let expression = parameter.value(dw::DW_AT_location).and_then(|value| value.exprloc_value());
        let first = expression.and_then(|expression| expression.0.bytes().first().copied());
        first.is_some_and(|op| {
            op == dw::DW_OP_fbreg.0 || (dw::DW_OP_breg0.0..=dw::DW_OP_breg31.0).contains(&op)
        })
    };
    function.has(dw::DW_AT_call_all_calls)
        || function.has(dw::DW_AT_GNU_all_call_sites)
        || !formals.list.iter().all(|formal| formal.concrete.as_ref().is_some_and(has_one_place))
}

fn is_c_family(language: dw::DwLang) -> bool {
    let name = language.static_string().unwrap_or_default().trim_start_matches("DW_LANG_");
    matches!(name, "C" | "C89" | "C99" | "C11" | "C17")
        || name.starts_with("C_plus_plus")
        || name.starts_with("ObjC")
}
