//! Structs, classes and unions, and finding their members.

use std::collections::HashMap;

use super::{Kind, Text, Type};

/// Repeated bases can make a small graph exponentially large when flattened.
const MAX_VISITED_FIELDS: usize = 1 << 16;

#[derive(Debug)]
pub struct Record {
    pub size: u64,
    pub alignment: u64,
    /// Virtual bases are left out: their offsets are known only at run time.
    pub fields: Vec<Field>,
    pub passing: Passing,
    /// Set for the string types of C++ and Rust.
    pub text: Option<Text>,
}

/// Whether a call may copy a record bit by bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    ByValue,
    /// A C++ class with a non-trivial copy constructor, move constructor or destructor.
    ByReference,
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub role: FieldRole,
    pub ty: Type,
    /// In bytes from the record's start. For a bit-field, the byte that holds its lowest bit.
    pub offset: u64,
    pub bits: Option<BitField>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FieldRole {
    Named(String),
    /// An anonymous struct or union, or an unnamed bit-field.
    Anonymous,
    Base,
}

/// The value is `width` bits, starting `shift` (0 to 7) bits into the field's first byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BitField {
    pub shift: u8,
    pub width: u8,
}

/// A named field as seen from a record, which may have it through bases and anonymous members.
#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    pub ty: Type,
    pub offset: u64,
    pub bits: Option<BitField>,
}

impl Record {
    pub fn member(&self, name: &str) -> Option<Member> {
        self.members().into_iter().find(|member| member.name == name)
    }

    /// Every member that `.` can name. A class's own members hide those of its bases, and a name that
    /// two unrelated bases share is left out, as C++ refuses it.
    pub fn members(&self) -> Vec<Member> {
        let mut budget = MAX_VISITED_FIELDS;
        self.collect_members(0, &mut budget)
    }

    fn collect_members(&self, start: u64, budget: &mut usize) -> Vec<Member> {
        let mut own = Vec::new();
        let mut inherited = Vec::new();
        for field in &self.fields {
            let Some(left) = budget.checked_sub(1) else { break };
            *budget = left;
            let Some(offset) = start.checked_add(field.offset) else { continue };
            match (&field.role, field.ty.kind()) {
                (FieldRole::Named(name), _) => {
                    own.push(Member { name: name.clone(), ty: field.ty.clone(), offset, bits: field.bits });
                }
                (FieldRole::Anonymous, Kind::Record(inner)) => {
                    own.extend(inner.collect_members(offset, budget))
                }
                (FieldRole::Base, Kind::Record(base)) => {
                    inherited.extend(base.collect_members(offset, budget))
                }
                _ => {}
            }
        }
        let mut uses = HashMap::<String, usize>::new();
        for member in own.iter().chain(&inherited) {
            *uses.entry(member.name.clone()).or_default() += 1;
        }
        own.extend(inherited.into_iter().filter(|member| uses[&member.name] == 1));
        own
    }
}

impl Passing {
    /// How a record is passed, given what its own constructors and destructor imply.
    pub fn of_record(own: Self, fields: &[Field]) -> Self {
        fields.iter().map(|field| Self::of_field(&field.ty)).fold(own, |all, one| match (all, one) {
            (Self::ByReference, _) | (_, Self::ByReference) => Self::ByReference,
            (Self::ByValue, Self::ByValue) => Self::ByValue,
            _ => Self::Unknown,
        })
    }

    fn of_field(ty: &Type) -> Self {
        match ty.kind() {
            Kind::Record(record) => record.passing,
            Kind::Array(array) => Self::of_field(&array.element),
            Kind::Incomplete(_) => Self::Unknown,
            _ => Self::ByValue,
        }
    }
}
