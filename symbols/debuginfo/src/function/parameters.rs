//! A function's parameters in source order, whichever of them this copy of its code kept.

use gimli::constants as dw;

use crate::dwarf::{Entry, Store};
use crate::error::Result;

pub struct Formal {
    /// Gives the name and type.
    pub declared: Entry,
    /// Gives the location in this copy of the function.
    pub concrete: Option<Entry>,
}

pub struct Formals {
    pub list: Vec<Formal>,
    pub variadic: bool,
    /// Whether `list` is known to hold every parameter of the source.
    pub is_whole: bool,
}

pub fn of(store: &Store, function: &Entry) -> Result<Formals> {
    let lineage = store.lineage(function)?;
    let origin = lineage.iter().find(|entry| !entry.has(dw::DW_AT_abstract_origin)).unwrap_or(function);
    let (concrete, _) = listed(function)?;
    let (declared, variadic) = listed(origin)?;
    let mut origins = Vec::new();
    for parameter in &concrete {
        origins.push(store.lineage(parameter)?.pop().map(|origin| origin.id()));
    }
    if !origins.iter().all(|&id| declared.iter().any(|parameter| Some(parameter.id()) == id)) {
        let is_whole = concrete.len() == declared.len();
        let list =
            concrete.into_iter().map(|entry| Formal { declared: entry.clone(), concrete: Some(entry) });
        return Ok(Formals { list: list.collect(), variadic, is_whole });
    }
    let mut list = Vec::new();
    for declared in declared {
        let concrete =
            origins.iter().position(|&id| id == Some(declared.id())).map(|index| concrete[index].clone());
        // Only some variants of a constructor or destructor take these.
        let is_optional = matches!(declared.name()?.as_deref(), Some("__in_chrg" | "__vtt_parm" | "vtt"));
        if concrete.is_some() || !(is_optional && declared.has(dw::DW_AT_artificial)) {
            list.push(Formal { declared, concrete });
        }
    }
    Ok(Formals { list, variadic, is_whole: true })
}

/// The parameters among an entry's children, and whether `...` follows.
fn listed(function: &Entry) -> Result<(Vec<Entry>, bool)> {
    let (mut parameters, mut variadic) = (Vec::new(), false);
    for child in function.children()? {
        match child.tag() {
            dw::DW_TAG_formal_parameter => parameters.push(child),
            dw::DW_TAG_GNU_formal_parameter_pack => parameters.extend(child.children()?),
            dw::DW_TAG_unspecified_parameters => variadic = true,
            _ => {}
        }
    }
    Ok((parameters, variadic))
}
