//! Whether a class is "non-trivial for the purposes of calls", as the Itanium C++ ABI puts it.

use gimli::constants as dw;
use itt_types::Passing;

use crate::dwarf::{Entry, Store};
use crate::error::Result;

/// clang says so outright.
pub fn stated(class: &Entry) -> Option<Passing> {
    match dw::DwCc(class.number(dw::DW_AT_calling_convention)? as u8) {
        dw::DW_CC_pass_by_value => Some(Passing::ByValue),
        dw::DW_CC_pass_by_reference => Some(Passing::ByReference),
        _ => None,
    }
}

/// gcc leaves it to be worked out from the class's own methods.
pub fn implied(store: &Store, class: &Entry, children: &[Entry]) -> Result<Passing> {
    let class_name = store.inherited_name(class)?.unwrap_or_default();
    let constructor_name = class_name.split('<').next().unwrap_or_default();
    let (mut can_copy, mut may_lack_copy, mut is_unsure) = (false, false, false);
    for child in children {
        if child.number(dw::DW_AT_virtuality).is_some_and(|virtuality| virtuality != 0) {
            return Ok(Passing::ByReference);
        }
        if child.tag() != dw::DW_TAG_subprogram || child.has(dw::DW_AT_artificial) {
            continue;
        }
        let name = child.name()?.unwrap_or_default();
        let is_deleted = child.has(dw::DW_AT_deleted);
        let is_defaulted = child.number(dw::DW_AT_defaulted) == Some(dw::DW_DEFAULTED_in_class.0.into());
        let is_user_provided = !is_deleted && !is_defaulted;
        if name.starts_with('~') && is_user_provided {
            return Ok(Passing::ByReference);
        }
        if name != constructor_name && name != "operator=" {
            continue;
        }
        let Some(source) = own_class_parameter(store, child, class)? else { continue };
        if name == "operator=" {
            // Declaring a move assignment deletes the implicit copy constructor.
            may_lack_copy |= source.is_rvalue;
        } else if source.has_more_parameters {
            // It is a copy constructor only if the others have defaults, which DWARF omits.
            is_unsure = true;
        } else if is_user_provided {
            return Ok(Passing::ByReference);
        } else {
            can_copy |= !is_deleted;
            may_lack_copy |= is_deleted;
        }
    }
    Ok(match (may_lack_copy && !can_copy, is_unsure) {
        (true, _) => Passing::ByReference,
        (false, true) => Passing::Unknown,
        (false, false) => Passing::ByValue,
    })
}

struct OwnClassParameter {
    is_rvalue: bool,
    has_more_parameters: bool,
}

/// Set if the method's first parameter after `this` is a reference to `class`.
fn own_class_parameter(store: &Store, method: &Entry, class: &Entry) -> Result<Option<OwnClassParameter>> {
    let mut parameters = method.children()?;
    parameters.retain(|child| child.tag() == dw::DW_TAG_formal_parameter && !child.has(dw::DW_AT_artificial));
    let bare_type = |entry: &Entry| store.type_of(entry)?.map_or(Ok(None), |ty| store.underlying(ty));
    let Some(reference) = parameters.first().map_or(Ok(None), bare_type)? else { return Ok(None) };
    let is_rvalue = reference.tag() == dw::DW_TAG_rvalue_reference_type;
    if !is_rvalue && reference.tag() != dw::DW_TAG_reference_type {
        return Ok(None);
    }
    let Some(target) = bare_type(&reference)? else { return Ok(None) };
    let is_own =
        target.id() == class.id() || store.qualified_name(&target)? == store.qualified_name(class)?;
    Ok(is_own.then_some(OwnClassParameter { is_rvalue, has_more_parameters: parameters.len() > 1 }))
}
