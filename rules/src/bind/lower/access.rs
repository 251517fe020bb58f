//! Fields, elements, pointers and casts.

use std::ops::Range;

use itt_types::{BitField, Kind, Type, TypeSource};

use super::{Checker, Lowered, Operand, Storage};
use crate::bind::{BinaryOp, Ir, Scalar};
use crate::syntax::expression::ast::Node;

impl Checker<'_> {
    /// `.` and `->` both see through a pointer, since C++ references and Rust blur the difference.
    pub(super) fn member(&mut self, base: &Node, field: &Range<usize>) -> Lowered<(Type, Storage)> {
        let base = self.operand(base)?;
        let name = self.written(field).to_owned();
        self.member_named(base, &name, field)
    }

    pub(super) fn member_named(
        &mut self,
        base: Operand,
        name: &str,
        range: &Range<usize>,
    ) -> Lowered<(Type, Storage)> {
        let is_indirect = matches!(base.ty.kind(), Kind::Pointer(_) | Kind::Array(_));
        let object = if is_indirect { self.dereference(&base)? } else { base.clone() };
        let record = match object.ty.kind() {
            Kind::Record(record) => record,
            Kind::Incomplete(_) => {
                let mistake = self.error(range, format!("the fields of `{}` are not known", object.ty));
                return Err(mistake.with_help("define it in `types`"));
            }
            _ => return Err(self.type_error(&base, "has no fields")),
        };
        // Debug information calls the fields of a Rust tuple `__0`, `__1` and so on.
        let member =
            record.member(name).or_else(|| record.member(&format!("__{}", name.parse::<u32>().ok()?)));
        let member = member.ok_or_else(|| {
            let fields: Vec<String> = record.members().into_iter().map(|member| member.name).collect();
            self.error(range, format!("`{}` has no field `{name}`", object.ty)).with_choices(name, &fields)
        })?;
        Ok((self.completed(&member.ty, range)?, self.inside(&object, member.offset, member.bits)?))
    }

    pub(super) fn index(&mut self, base: &Node, index: &Node) -> Lowered<(Type, Storage)> {
        let (base, index) = (self.operand(base)?, self.operand(index)?);
        let position = self.integer(&index)?.ir;
        let element = self.element(&base, position)?;
        Ok((element.ty, element.storage))
    }

    pub(super) fn element(&mut self, base: &Operand, position: Ir) -> Lowered<Operand> {
        let ty = self.pointee(base)?;
        let size = ty.size().ok_or_else(|| self.type_error(base, "points to something of unknown size"))?;
        let storage = match (base.ty.kind(), &base.storage, position) {
            (Kind::Array(array), Storage::Pieces { .. }, Ir::Constant(position)) => {
                if array.count.is_none_or(|count| position >= count) {
                    return Err(self.type_error(base, &format!("has no element {}", position as i64)));
                }
                self.inside(base, position.wrapping_mul(size), None)?
            }
            (_, _, position) => {
                let offset = position.with(BinaryOp::Multiply, size);
                Storage::Memory { address: self.number(base)?.ir.binary(BinaryOp::Add, offset), bits: None }
            }
        };
        Ok(Operand { ty, storage, range: base.range.clone() })
    }

    pub(super) fn dereference(&mut self, pointer: &Operand) -> Lowered<Operand> {
        if let Kind::Array(_) = pointer.ty.kind() {
            return self.element(pointer, Ir::Constant(0));
        }
        let ty = self.pointee(pointer)?;
        let storage = Storage::Memory { address: self.number(pointer)?.ir, bits: None };
        Ok(Operand { ty, storage, range: pointer.range.clone() })
    }

    /// A C++ reference stands for what it refers to.
    pub(super) fn through_reference(&mut self, operand: Operand) -> Lowered<Operand> {
        match operand.ty.kind() {
            Kind::Pointer(pointer) if pointer.is_reference => self.dereference(&operand),
            _ => Ok(operand),
        }
    }

    /// What a pointer points to, or an array holds, with its definition if there is one.
    pub(super) fn pointee(&self, operand: &Operand) -> Lowered<Type> {
        let ty = match operand.ty.kind() {
            Kind::Pointer(pointer) => self.looked_up(&operand.range, pointer.pointee())?,
            Kind::Array(array) => array.element.clone(),
            _ => return Err(self.type_error(operand, "is not a pointer or array")),
        };
        self.completed(&ty, &operand.range)
    }

    pub(super) fn cast(&mut self, type_name: &Range<usize>, operand: &Node) -> Lowered<(Type, Storage)> {
        let ty = self.scope.declarations.type_name(self.written(type_name)).map_err(|error| {
            let range = type_name.start + error.span.start..type_name.start + error.span.end;
            self.error(&range, error.to_string())
        })?;
        let scalar = Scalar::of(&ty).ok_or_else(|| {
            self.error(
                type_name,
                format!("a cast makes a number or a pointer, which `{ty}` is not known to be"),
            )
        })?;
        let operand = self.operand(operand)?;
        if scalar == Scalar::Pointer {
            return Ok((ty, Storage::Computed(self.integer(&operand)?.ir)));
        }
        Ok((ty, Storage::Computed(self.converted(&operand, scalar)?.ir)))
    }

    fn completed(&self, ty: &Type, range: &Range<usize>) -> Lowered<Type> {
        self.looked_up(range, self.scope.declarations.complete(ty))
    }

    /// Where the part of an object at `start` lies.
    fn inside(&mut self, object: &Operand, start: u64, bits: Option<BitField>) -> Lowered<Storage> {
        Ok(match &object.storage {
            Storage::Pieces { pieces, offset, moment, .. } => Storage::Pieces {
                pieces: pieces.clone(),
                offset: offset.saturating_add(start),
                bits,
                moment: *moment,
            },
            _ => Storage::Memory { address: self.address(object)?.plus(start), bits },
        })
    }
}
