//! A function's signature, and where its values lie.
//!
//! The calling convention places a value wherever the function is bound by it. Elsewhere the
//! parameter's own DWARF location does, and failing that the value is gone.

mod location;
mod location_list;
mod parameters;
mod prologue;
mod trust;

use gimli::constants as dw;
use itt_types::{
    Convention, FloatFormat, Function, Gone, Kind, Location, Parameter, Passing, Piece, Place, Placement,
    Prototype, Type, Value,
};
use location::Frame;
use parameters::Formal;
use prologue::Prologue;
use rustc_hash::FxHashMap;
use trust::Trust;

use crate::DebugInfo;
use crate::dwarf::{Entry, Store};
use crate::error::Result;

const UNKNOWN: Location = Location::Gone(Gone::UnknownConvention);

/// `None` if the debug information names the function but leaves out its types.
pub fn describe(info: &DebugInfo, function: &Entry, address: u64) -> Result<Option<Function>> {
    let store = &info.types.store;
    let formals = parameters::of(store, function)?;
    if formals.list.is_empty() && !has_types(store, function)? {
        return Ok(None);
    }
    let types = formals.list.iter().map(|formal| info.types.value_type(&formal.declared));
    let prototype = Prototype {
        parameters: types.collect::<Result<_>>()?,
        result: info.types.value_type(function)?,
        variadic: formals.variadic,
    };
    let prologue = Prologue::follow(info.module.code_at(address));
    let frame = Frame { function, address, prologue, lists_are_exact: trust::is_gcc(function)? };
    let mut described = Vec::new();
    for (formal, ty) in formals.list.iter().zip(&prototype.parameters) {
        described.push(described_location(&frame, formal, ty)?);
    }

    let placement = place(store, function, &prototype)?;
    let mut trust = trust::assess(store, &frame, &formals, &prototype.parameters, info.symbol_at(address))?;
    if matches!(trust, Trust::Whole | Trust::UsedValues) && contradicts(&prototype, &placement, &described) {
        trust = Trust::None;
    }
    drop_shared_places(&mut described);

    let mut parameters = Vec::new();
    let located = placement.parameters.into_iter().zip(described);
    for ((formal, ty), (placed, described)) in formals.list.iter().zip(prototype.parameters).zip(located) {
        let location = choose(trust, formal, &ty, placed, described);
        parameters.push(Parameter { name: store.inherited_name(&formal.declared)?, ty, location });
    }
    let keeps_result = match trust {
        Trust::Whole | Trust::UsedValues => true,
        Trust::ScalarResult => trust::is_scalar(&prototype.result),
        Trust::None => false,
    };
    let is_void = matches!(prototype.result.kind(), Kind::Void);
    let location = if keeps_result || is_void { placement.result } else { UNKNOWN };
    let name = store.inherited_name(function)?.unwrap_or_default();
    Ok(Some(Function {
        name,
        parameters,
        result: Value { ty: prototype.result, location },
        variadic: prototype.variadic,
    }))
}

fn described_location(frame: &Frame<'_>, formal: &Formal, ty: &Type) -> Result<Location> {
    let Some(parameter) = &formal.concrete else { return Ok(Location::Gone(Gone::OptimisedAway)) };
    let location = frame.locate(parameter, ty.size().unwrap_or(0))?;
    let is_rust = frame.function.language()? == Some(dw::DW_LANG_Rust);
    let may_be_referenced = matches!(ty.kind(), Kind::Record(record) if record.passing != Passing::ByValue || is_rust && record.size > 16);
    Ok(match location {
        Location::Indirect(_) => location,
        _ if ty.size().is_none() => Location::Gone(Gone::UnknownLayout),
        // When a hidden reference comes on the stack, LLVM describes its slot as if it held the object.
        _ if may_be_referenced && !frame.lists_are_exact && stack_offset(&location).is_some() => UNKNOWN,
        _ => location,
    })
}

fn has_types(store: &Store, function: &Entry) -> Result<bool> {
    if function.language()? == Some(dw::DW_LANG_Mips_Assembler) {
        return Ok(false);
    }
    for entry in store.lineage(function)? {
        if entry.has(dw::DW_AT_type) || entry.has(dw::DW_AT_prototyped) || entry.unit.outline()?.has_types {
            return Ok(true);
        }
    }
    Ok(false)
}

fn place(store: &Store, function: &Entry, prototype: &Prototype) -> Result<Placement> {
    let mut placement = Convention::SystemV.place(prototype);
    let declaration = store.lineage(function)?.pop().unwrap_or_else(|| function.clone());
    if crate::types::is_c(&declaration)? && store.holder(function, dw::DW_AT_prototyped)?.is_none() {
        // A definition in the old style receives its floats as doubles.
        for (location, ty) in placement.parameters.iter_mut().zip(&prototype.parameters) {
            if matches!(ty.kind(), Kind::Float(FloatFormat::Single)) {
                *location = Location::Gone(Gone::Computed);
            }
        }
    }
    Ok(placement)
}

fn choose(trust: Trust, formal: &Formal, ty: &Type, placed: Location, described: Location) -> Location {
    match (trust, &placed) {
        (Trust::ScalarResult | Trust::None, _) => described,
        (_, Location::Gone(Gone::UnknownLayout)) if !matches!(described, Location::Gone(_)) => described,
        (Trust::UsedValues, _) if may_be_ignored(formal, ty, &placed, &described) => {
            Location::Gone(Gone::OptimisedAway)
        }
        _ => placed,
    }
}

/// LLVM locates a used register parameter from the first instruction on, and any other used one at least later.
fn may_be_ignored(formal: &Formal, ty: &Type, placed: &Location, described: &Location) -> bool {
    let is_located = formal.concrete.as_ref().is_some_and(|parameter| parameter.has(dw::DW_AT_location));
    let is_word = trust::is_scalar(ty) && ty.size() >= Some(4) && only_register(placed).is_some();
    let is_absent = is_word && *described == Location::Gone(Gone::OptimisedAway);
    ty.size() != Some(0) && (!is_located || is_absent)
}

/// Whether DWARF shows a value elsewhere than the convention does. gcc's `ms_abi` causes that, and so does a
/// packed struct that looks aligned.
fn contradicts(prototype: &Prototype, placement: &Placement, described: &[Location]) -> bool {
    prototype.parameters.iter().zip(&placement.parameters).zip(described).any(|((ty, placed), described)| {
        let registers = only_register(placed).zip(only_register(described)).filter(|_| trust::is_scalar(ty));
        let offsets = stack_offset(placed).zip(stack_offset(described));
        registers.is_some_and(|(a, b)| a != b) || offsets.is_some_and(|(a, b)| a != b)
    })
}

fn pieces(location: &Location) -> &[Piece] {
    if let Location::Pieces(pieces) = location { pieces } else { &[] }
}

fn only_register(location: &Location) -> Option<Place> {
    match pieces(location) {
        [Piece { place: place @ (Place::General(_) | Place::Vector(_)), .. }] => Some(*place),
        _ => None,
    }
}

/// Where the value starts, if it lies on the stack.
fn stack_offset(location: &Location) -> Option<u64> {
    match pieces(location) {
        [Piece { offset, place: Place::Stack(at), .. }, ..] => at.checked_sub(*offset),
        _ => None,
    }
}

/// Two parameters share a place if one was assigned to the other, and nothing tells which came in it.
fn drop_shared_places(locations: &mut [Location]) {
    let mut uses = FxHashMap::<Place, usize>::default();
    for piece in locations.iter().flat_map(pieces) {
        *uses.entry(piece.place).or_default() += 1;
    }
    let is_shared = |piece: &Piece| {
        !matches!(piece.place, Place::Constant(_) | Place::Address(_)) && uses[&piece.place] > 1
    };
    for location in locations {
        if pieces(location).iter().any(is_shared) {
            *location = UNKNOWN;
        }
    }
}
