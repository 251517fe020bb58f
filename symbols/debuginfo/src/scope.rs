//! Answers a type checker's questions from inside one function.

use std::sync::{Arc, OnceLock};

use gimli::{Operation, constants as dw};
use itt_types::{Function, Global, LookupError, Type, TypeSource};

use crate::dwarf::{Entry, NameKind, Store, Unit, last_segment};
use crate::error::Result;
use crate::types::{Definition, split_keyword};
use crate::{DebugInfo, function};

/// A function's signature, and names as its source would resolve them: its own scopes and unit come first.
pub struct FunctionScope<'a> {
    info: &'a DebugInfo,
    address: u64,
    entry: OnceLock<Result<Option<Entry>>>,
}

impl<'a> FunctionScope<'a> {
    pub(crate) fn new(info: &'a DebugInfo, address: u64) -> Self {
        Self { info, address, entry: OnceLock::new() }
    }

    fn store(&self) -> &Store {
        &self.info.types.store
    }

    fn entry(&self) -> Result<Option<Entry>> {
        self.entry.get_or_init(|| self.store().function_at(self.address)).clone()
    }

    /// The definitions that `name` means here, among those that `accept` allows.
    fn resolve(&self, kind: NameKind, name: &str, accept: impl Fn(&Entry) -> bool) -> Result<Vec<Entry>> {
        let store = self.store();
        let (mut scopes, mut own_units) = (Vec::new(), Vec::<Arc<Unit>>::new());
        if let Some(function) = self.entry()? {
            scopes = store.scopes(&function)?;
            // With link-time optimisation, the unit that holds the code mixes many source files.
            let sources =
                store.lineage(&function)?.into_iter().filter(|entry| !entry.has(dw::DW_AT_abstract_origin));
            own_units = sources.map(|entry| entry.unit).collect();
            own_units.dedup_by_key(|unit| unit.id);
        }
        let meanings: Vec<_> = match name.strip_prefix("::") {
            Some(absolute) => vec![absolute.to_owned()],
            None => (0..=scopes.len())
                .rev()
                .map(|n| [&scopes[..n], &[name.to_owned()]].concat().join("::"))
                .collect(),
        };
        for units in [Some(&own_units[..]), None] {
            let mut named = Vec::new();
            for entry in store.definitions(kind, last_segment(name), units)?.into_iter().filter(&accept) {
                named.extend(store.qualified_name(&entry)?.map(|full| (full, entry)));
            }
            if let Some(meaning) =
                meanings.iter().find(|meaning| named.iter().any(|(full, _)| full == *meaning))
            {
                let meant = named.into_iter().filter(|(full, _)| full == meaning).map(|(_, entry)| entry);
                return self.prefer_own(meant.collect(), &own_units);
            }
        }
        Ok(Vec::new())
    }

    /// The entries that were declared in one of `own_units`, or all if none was.
    fn prefer_own(&self, entries: Vec<Entry>, own_units: &[Arc<Unit>]) -> Result<Vec<Entry>> {
        let is_own = |entry: &Entry| own_units.iter().any(|unit| unit.id == entry.unit.id);
        let mut own = Vec::new();
        for entry in &entries {
            if self.store().lineage(entry)?.iter().any(is_own) {
                own.push(entry.clone());
            }
        }
        Ok(if own.is_empty() { entries } else { own })
    }
}

impl TypeSource for FunctionScope<'_> {
    fn function(&self) -> std::result::Result<Option<Function>, LookupError> {
        Ok(self.entry()?.map_or(Ok(None), |entry| function::describe(self.info, &entry, self.address))?)
    }

    fn global(&self, name: &str) -> std::result::Result<Option<Global>, LookupError> {
        let mut placed = Vec::new();
        for variable in self.resolve(NameKind::Variable, name, |entry| entry.has(dw::DW_AT_location))? {
            let is_external = self.store().holder(&variable, dw::DW_AT_external)?.is_some();
            placed.push((fixed_address(&variable)?, is_external, variable));
        }
        if placed.is_empty() && self.resolve(NameKind::Variable, name, |_| true)?.is_empty() {
            return Ok(None);
        }
        // Another unit's static variable is not what the function's source means by the name.
        let has_external = placed.iter().any(|candidate| candidate.1);
        placed.retain(|(address, is_external, _)| address.is_some() && *is_external == has_external);
        let Some((Some(address), _, variable)) = placed.first() else {
            return Err(LookupError::NoAddress(name.to_owned()));
        };
        if placed.iter().any(|other| other.0 != Some(*address)) {
            return Err(LookupError::Ambiguous(name.to_owned()));
        }
        Ok(Some(Global { ty: self.info.types.value_type(variable)?, address: *address }))
    }

    fn type_named(&self, name: &str) -> std::result::Result<Option<Type>, LookupError> {
        let (is_tag, bare) = split_keyword(name);
        let found =
            self.resolve(NameKind::Type, bare, |entry| !is_tag || entry.tag() != dw::DW_TAG_typedef)?;
        match self.info.types.choose(found)? {
            Definition::None => Ok(None),
            Definition::Several => Err(LookupError::Ambiguous(name.to_owned())),
            Definition::One(entry) => Ok(Some(self.info.types.complete_type(&entry)?)),
        }
    }
}

fn fixed_address(variable: &Entry) -> Result<Option<u64>> {
    let Some(expression) = variable.value(dw::DW_AT_location).and_then(|value| value.exprloc_value()) else {
        return Ok(None);
    };
    let mut operations = expression.operations(variable.unit.raw.encoding());
    let address = match (operations.next()?, operations.next()?) {
        (Some(Operation::Address { address }), None) => address,
        (Some(Operation::AddressIndex { index }), None) => variable.unit.reader().address(index)?,
        _ => return Ok(None),
    };
    // Linkers put discarded variables at 0 or -1.
    Ok((address != 0 && address != u64::MAX).then_some(address))
}
