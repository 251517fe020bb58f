//! Builds the type graph from entries.

mod definition;
mod passing;
mod record;
mod scalar;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use definition::{Definition, is_c, split_keyword};
use gimli::constants as dw;
use itt_types::{Array, Kind, Pointer, Prototype, Type};
use rustc_hash::FxHashMap;

use crate::dwarf::{Entry, EntryId, Store};
use crate::error::{Error, Result};

/// How many entries, typedefs and qualifiers among them, may be in the making at once.
const MAX_RECURSION: usize = 192;
const TOO_DEEP: Error = Error::Structure("a type contains itself, or nests too deeply");

type Cache = Option<FxHashMap<EntryId, Type>>;

pub struct Types {
    pub store: Store,
    cache: Mutex<Cache>,
}

impl Types {
    pub fn new(store: Store) -> Arc<Self> {
        Arc::new(Self { store, cache: Mutex::new(Some(FxHashMap::default())) })
    }

    /// Cached pointers keep `self` alive to read their pointees, so the owner must break that cycle.
    pub fn close_cache(&self) {
        self.cache().take();
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The type of a variable, parameter or result, defined if any unit defines it.
    pub fn value_type(self: &Arc<Self>, holder: &Entry) -> Result<Type> {
        self.store.type_of(holder)?.map_or_else(|| Ok(Type::void()), |entry| self.complete_type(&entry))
    }

    pub fn complete_type(self: &Arc<Self>, entry: &Entry) -> Result<Type> {
        self.with_builder(|builder| builder.build(entry).and_then(|ty| builder.complete(ty)))
    }

    fn with_builder(self: &Arc<Self>, build: impl FnOnce(&mut Builder<'_>) -> Result<Type>) -> Result<Type> {
        build(&mut Builder { types: self, depth: 0, after_close: FxHashMap::default() })
    }
}

/// Builds one type and all that it holds by value.
struct Builder<'a> {
    types: &'a Arc<Types>,
    depth: usize,
    /// Stands in for the closed cache, for a pointer that outlives its module.
    after_close: FxHashMap<EntryId, Type>,
}

impl Builder<'_> {
    fn build(&mut self, entry: &Entry) -> Result<Type> {
        if let Some(ty) = self.types.cache().as_ref().unwrap_or(&self.after_close).get(&entry.id()) {
            return Ok(ty.clone());
        }
        if self.depth == MAX_RECURSION {
            return Err(TOO_DEEP);
        }
        self.depth += 1;
        let ty = self.build_new(entry)?;
        self.depth -= 1;
        if ty.is_too_deep() {
            return Err(TOO_DEEP);
        }
        self.types.cache().as_mut().unwrap_or(&mut self.after_close).insert(entry.id(), ty.clone());
        Ok(ty)
    }

    /// The type that the entry's `DW_AT_type` names.
    fn inner(&mut self, entry: &Entry) -> Result<Type> {
        self.types
            .store
            .follow(entry, dw::DW_AT_type)?
            .map_or_else(|| Ok(Type::void()), |inner| self.build(&inner))
    }

    fn complete_inner(&mut self, entry: &Entry) -> Result<Type> {
        self.inner(entry).and_then(|ty| self.complete(ty))
    }

    fn build_new(&mut self, entry: &Entry) -> Result<Type> {
        if let Some(definition) = self.types.store.follow(entry, dw::DW_AT_signature)? {
            return self.build(&definition);
        }
        let kind = match entry.tag() {
            dw::DW_TAG_const_type
            | dw::DW_TAG_volatile_type
            | dw::DW_TAG_restrict_type
            | dw::DW_TAG_atomic_type => {
                return self.inner(entry);
            }
            dw::DW_TAG_typedef => {
                let name = self.types.store.qualified_name(entry)?.unwrap_or_default();
                return Ok(scalar::typedef(&name, &self.inner(entry)?));
            }
            dw::DW_TAG_structure_type
            | dw::DW_TAG_class_type
            | dw::DW_TAG_union_type
            | dw::DW_TAG_enumeration_type => {
                return self.tagged(entry);
            }
            dw::DW_TAG_array_type => return self.array(entry),
            dw::DW_TAG_base_type => scalar::base(entry)?,
            dw::DW_TAG_pointer_type => self.pointer(entry, false)?,
            dw::DW_TAG_reference_type | dw::DW_TAG_rvalue_reference_type => self.pointer(entry, true)?,
            dw::DW_TAG_subroutine_type => self.prototype(entry)?,
            // An offset; for a method, a pointer and an adjustment to `this`.
            dw::DW_TAG_ptr_to_member_type => {
                let member = self.types.store.follow(entry, dw::DW_AT_type)?;
                let is_method = member.is_some_and(|member| member.tag() == dw::DW_TAG_subroutine_type);
                record::words(if is_method { 2 } else { 1 })
            }
            dw::DW_TAG_unspecified_type if entry.name()?.is_some_and(|name| name.contains("nullptr")) => {
                return Ok(Type::pointer_to(Type::void()).alias("std::nullptr_t"));
            }
            _ => Kind::Opaque { size: entry.number(dw::DW_AT_byte_size).unwrap_or(0) },
        };
        let ty = Type::new(kind);
        Ok(entry.name()?.map_or_else(|| ty.clone(), |name| ty.alias(&name)))
    }

    /// A struct, class, union or enum.
    fn tagged(&mut self, entry: &Entry) -> Result<Type> {
        let name = self.types.store.qualified_name(entry)?;
        let spelling = name.as_ref().map(|name| definition::spell(entry, name)).transpose()?;
        let kind = if entry.has(dw::DW_AT_declaration) && !entry.has(dw::DW_AT_type) {
            if let Some(string) = name.as_deref().and_then(Type::standard_string) {
                return Ok(string);
            }
            Kind::Incomplete(spelling.clone().unwrap_or_else(|| "struct {...}".to_owned()))
        } else if entry.tag() == dw::DW_TAG_enumeration_type {
            scalar::enumeration(entry, &self.inner(entry)?)?
        } else {
            self.record(entry, name.as_deref().unwrap_or_default())?
        };
        let ty = Type::new(kind);
        Ok(spelling.map_or_else(|| ty.clone(), |spelling| ty.alias(&spelling)))
    }

    fn pointer(&self, entry: &Entry, is_reference: bool) -> Result<Kind> {
        let types = self.types.clone();
        let pointee = types.store.reference(entry, dw::DW_AT_type)?;
        Ok(Kind::Pointer(Pointer::lazy(is_reference, move || {
            let Some(id) = pointee else { return Ok(Type::void()) };
            Ok(types.with_builder(|builder| builder.build(&types.store.entry(id)?))?)
        })))
    }

    fn array(&mut self, entry: &Entry) -> Result<Type> {
        let is_vector = entry.has(dw::DW_AT_GNU_vector);
        let mut ty = self.complete_inner(entry)?;
        for range in entry.children()?.iter().rev().filter(|child| child.tag() == dw::DW_TAG_subrange_type) {
            let from_bound = || Some(range.number(dw::DW_AT_upper_bound)?.wrapping_add(1));
            let count = range.number(dw::DW_AT_count).or_else(from_bound);
            ty = Type::new(Kind::Array(Array { element: ty, count, is_vector }));
            if ty.is_too_deep() {
                return Err(TOO_DEEP);
            }
        }
        Ok(ty)
    }

    fn prototype(&mut self, entry: &Entry) -> Result<Kind> {
        let children = entry.children()?;
        let parameters = children.iter().filter(|child| child.tag() == dw::DW_TAG_formal_parameter);
        Ok(Kind::Function(Prototype {
            parameters: parameters.map(|parameter| self.inner(parameter)).collect::<Result<_>>()?,
            result: self.inner(entry)?,
            variadic: children.iter().any(|child| child.tag() == dw::DW_TAG_unspecified_parameters),
        }))
    }
}
