//! Lays out a declared struct, class or union as gcc and clang do.

use super::error::Problem;
use crate::{BitField, Field, FieldRole, Kind, Passing, Record, Type};

/// The name that compilers give the pointer to a class's virtual table.
const VTABLE_POINTER: &str = "_vptr";
/// No object is larger than the address space.
const MAX_SIZE: u64 = 1 << 47;

#[derive(Clone, Copy, Default)]
pub struct Attributes {
    pub packed: bool,
    pub aligned: Option<u64>,
    pub vector_size: Option<u64>,
}

/// A data member. Its type is complete.
pub struct DataMember {
    pub name: Option<String>,
    pub ty: Type,
    pub width: Option<u8>,
    pub attributes: Attributes,
}

pub struct Base {
    pub ty: Type,
    /// Whether it is known to be a plain C struct, whose tail padding a derived class leaves alone.
    pub is_plain: bool,
}

#[derive(Default)]
pub struct Definition {
    pub is_union: bool,
    pub bases: Vec<Base>,
    pub members: Vec<DataMember>,
    pub attributes: Attributes,
    /// The cap from `#pragma pack`.
    pub pack: Option<u64>,
    pub has_virtual_functions: bool,
    /// What the class's own constructors and destructor imply, if anything.
    pub passing: Option<Passing>,
    /// It uses no feature that C lacks.
    pub is_plain: bool,
}

impl Definition {
    pub fn lay_out(&self) -> Result<Record, Problem> {
        let mut layout = Layout { definition: self, fields: Vec::new(), end_bits: 0, alignment: 1 };
        layout.add_bases()?;
        for member in &self.members {
            layout.add_member(member)?;
        }
        let Layout { fields, end_bits, alignment, .. } = layout;
        let alignment = alignment.max(self.attributes.aligned.unwrap_or(1));
        // An empty struct takes no room in C, and one byte in C++.
        let size = end_bits.div_ceil(8).max((!self.is_plain).into()).next_multiple_of(alignment);
        let own = if self.has_virtual_functions { Some(Passing::ByReference) } else { self.passing };
        let passing = Passing::of_record(own.unwrap_or(Passing::ByValue), &fields);
        Ok(Record { size, alignment, fields, passing, text: None })
    }
}

struct Layout<'a> {
    definition: &'a Definition,
    fields: Vec<Field>,
    end_bits: u64,
    alignment: u64,
}

impl Layout<'_> {
    fn add_bases(&mut self) -> Result<(), Problem> {
        let mut bases: Vec<_> = self.definition.bases.iter().collect();
        // The first base with a virtual table goes first, and shares it.
        match bases.iter().position(|base| has_vtable(&base.ty)) {
            Some(primary) => bases[..=primary].rotate_right(1),
            None if self.definition.has_virtual_functions => self.add_member(&DataMember {
                name: Some(VTABLE_POINTER.to_owned()),
                ty: Type::pointer_to(Type::void()),
                width: None,
                attributes: Attributes::default(),
            })?,
            None => {}
        }
        for base in bases {
            let (size, used) = (base.ty.size().unwrap_or(0), data_size(&base.ty));
            let is_class = has_vtable(&base.ty)
                || matches!(base.ty.kind(), Kind::Record(record) if record.passing == Passing::ByReference);
            let size = match () {
                () if used == 0 || used == size || is_class => used,
                () if base.is_plain => size,
                () => return Err(Problem::Unsupported("a base class whose tail padding may be reused")),
            };
            let alignment = self.capped(base.ty.alignment());
            let start = if size == 0 { 0 } else { self.next_bit(alignment) };
            self.alignment = self.alignment.max(alignment);
            self.push(FieldRole::Base, &base.ty, start, size, None)?;
        }
        Ok(())
    }

    fn add_member(&mut self, member: &DataMember) -> Result<(), Problem> {
        let packed = self.definition.attributes.packed || member.attributes.packed;
        let natural = member.ty.alignment();
        let requested = member.attributes.aligned;
        let alignment = self.capped(requested.unwrap_or(1).max(if packed { 1 } else { natural }));
        let role = member.name.clone().map_or(FieldRole::Anonymous, FieldRole::Named);
        if member.width.is_none() || member.name.is_some() {
            self.alignment = self.alignment.max(alignment);
        }
        let Some(width) = member.width else {
            let size = member.ty.size().unwrap_or(u64::MAX);
            return self.push(role, &member.ty, self.next_bit(alignment), size, None);
        };
        if width == 0 {
            self.end_bits = self.end_bits.max(self.next_bit(natural));
            return Ok(());
        }
        let mut start = match requested {
            None if !self.definition.is_union => self.end_bits,
            _ => self.next_bit(requested.unwrap_or(1)),
        };
        let may_straddle = packed || self.definition.pack.is_some();
        if !may_straddle && start % (8 * natural) + u64::from(width) > 8 * natural {
            start = start.next_multiple_of(8 * natural);
        }
        self.push(role, &member.ty, start, 0, Some(BitField { shift: (start % 8) as u8, width }))
    }

    fn capped(&self, alignment: u64) -> u64 {
        alignment.min(self.definition.pack.unwrap_or(MAX_SIZE)).min(MAX_SIZE)
    }

    fn next_bit(&self, alignment: u64) -> u64 {
        if self.definition.is_union { 0 } else { self.end_bits.next_multiple_of(8 * alignment) }
    }

    fn push(
        &mut self,
        role: FieldRole,
        ty: &Type,
        start_bit: u64,
        size: u64,
        bits: Option<BitField>,
    ) -> Result<(), Problem> {
        if size.saturating_add(start_bit / 8) > MAX_SIZE {
            return Err(Problem::Invalid("this type is larger than the address space"));
        }
        self.end_bits = self.end_bits.max(start_bit + bits.map_or(8 * size, |bits| bits.width.into()));
        self.fields.push(Field { role, ty: ty.clone(), offset: start_bit / 8, bits });
        Ok(())
    }
}

fn has_vtable(ty: &Type) -> bool {
    let Kind::Record(record) = ty.kind() else { return false };
    record.fields.first().is_some_and(|field| match &field.role {
        FieldRole::Named(name) => name.starts_with(VTABLE_POINTER),
        FieldRole::Base => has_vtable(&field.ty),
        FieldRole::Anonymous => false,
    })
}

/// The size of a record without its tail padding.
fn data_size(ty: &Type) -> u64 {
    let Kind::Record(record) = ty.kind() else { return ty.size().unwrap_or(0) };
    let end = |field: &Field| {
        field.offset.saturating_add(match field.bits {
            Some(bits) => (u64::from(bits.shift) + u64::from(bits.width)).div_ceil(8),
            None => field.ty.size().unwrap_or(0),
        })
    };
    match record.fields.last() {
        Some(last) if last.role == FieldRole::Base => last.offset.saturating_add(data_size(&last.ty)),
        _ => record.fields.iter().map(end).max().unwrap_or(0),
    }
}
