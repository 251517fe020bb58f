//! The psABI's classification of a type, eight bytes at a time (section 3.2.3).

use crate::{FieldRole, FloatFormat, Kind, Passing, Record, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Padding,
    Integer,
    Sse,
    /// Continues the vector register of the eightbyte before.
    SseUp,
    X87,
    X87Up,
    Memory,
}

/// One way in which a compiler passes a type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mode {
    /// In registers if all of it fits, else on the stack.
    Registers(Vec<Class>),
    Memory,
    /// On the stack as a parameter, on the x87 stack as a result.
    X87,
    /// As a pointer to a copy that the caller makes.
    Reference,
    /// As two separate 64-bit integers, as clang before 18 passes `__int128`.
    TwoWords,
}

/// Nothing larger than `__m512` travels in registers.
const LARGEST_IN_REGISTERS: u64 = 64;
/// Nested unions can make a small type exponentially large to walk.
const MAX_VISITS: usize = 1 << 14;

/// Every way in which gcc or clang may pass `ty`. `None` if that is not known.
pub fn modes(ty: &Type) -> Option<Vec<Mode>> {
    let passing = match ty.kind() {
        Kind::Void => return Some(vec![Mode::Registers(Vec::new())]),
        Kind::Complex(FloatFormat::X87) => return Some(vec![Mode::X87]),
        Kind::Integer { size: 16, .. } | Kind::Enum(crate::Enum { size: 16, .. }) => {
            return Some(vec![Mode::Registers(vec![Class::Integer; 2]), Mode::TwoWords]);
        }
        Kind::Record(record) => record.passing,
        _ => Passing::ByValue,
    };
    if passing == Passing::ByReference {
        return Some(vec![Mode::Reference]);
    }
    let mut modes = by_value(ty)?;
    if passing == Passing::Unknown {
        modes.push(Mode::Reference);
    }
    Some(modes)
}

fn by_value(ty: &Type) -> Option<Vec<Mode>> {
    let size = ty.size()?;
    if size > LARGEST_IN_REGISTERS {
        return Some(vec![Mode::Memory]);
    }
    let mut modes = Vec::new();
    // gcc counts an unnamed bit-field as an integer, and clang as padding.
    for count_unnamed_bits in [true, false] {
        let classes = vec![Class::Padding; size.div_ceil(8) as usize];
        let mut walk = Walk { classes, count_unnamed_bits, maybe_memory: false, budget: MAX_VISITS };
        walk.visit(ty, 0)?;
        // A vector of 32 or 64 bytes needs a register that only some builds enable.
        if walk.maybe_memory || size > 16 {
            modes.push(Mode::Memory);
        }
        modes.push(settle(walk.classes));
    }
    modes.dedup();
    Some(modes)
}

/// The psABI's "post merger cleanup".
fn settle(mut classes: Vec<Class>) -> Mode {
    if classes == [Class::X87, Class::X87Up] {
        return Mode::X87;
    }
    if classes.iter().any(|class| matches!(class, Class::Memory | Class::X87 | Class::X87Up)) {
        return Mode::Memory;
    }
    // gcc passes nothing for a class without data, whatever its size.
    if classes.iter().all(|&class| class == Class::Padding) {
        return Mode::Registers(Vec::new());
    }
    if classes.len() > 2 && (classes[0] != Class::Sse || classes[1..].iter().any(|&c| c != Class::SseUp)) {
        return Mode::Memory;
    }
    for index in 0..classes.len() {
        let continues = index > 0 && matches!(classes[index - 1], Class::Sse | Class::SseUp);
        if classes[index] == Class::SseUp && !continues {
            classes[index] = Class::Sse;
        }
    }
    Mode::Registers(classes)
}

fn merge(a: Class, b: Class) -> Class {
    match (a, b) {
        _ if a == b => a,
        (Class::Padding, other) | (other, Class::Padding) => other,
        (Class::Memory, _) | (_, Class::Memory) => Class::Memory,
        (Class::Integer, _) | (_, Class::Integer) => Class::Integer,
        (Class::X87 | Class::X87Up, _) | (_, Class::X87 | Class::X87Up) => Class::Memory,
        _ => Class::Sse,
    }
}

struct Walk {
    classes: Vec<Class>,
    count_unnamed_bits: bool,
    /// Some versions of clang pass this type in memory, whatever its classes.
    maybe_memory: bool,
    budget: usize,
}

impl Walk {
    fn visit(&mut self, ty: &Type, offset: u64) -> Option<()> {
        self.budget = self.budget.checked_sub(1)?;
        let size = ty.size()?;
        match ty.kind() {
            Kind::Record(record) => self.visit_record(record, offset),
            Kind::Array(array) if !array.is_vector => {
                self.maybe_memory |= array.count.is_none();
                let stride = array.element.size()?;
                let count = size.checked_div(stride).unwrap_or(0);
                (0..count)
                    .try_for_each(|index| self.visit(&array.element, offset.checked_add(index * stride)?))
            }
            _ if !offset.is_multiple_of(ty.alignment()) => {
                self.mark(offset, size, Class::Memory, Class::Memory)
            }
            Kind::Bool | Kind::Integer { .. } | Kind::Char { .. } | Kind::Enum(_) | Kind::Pointer(_) => {
                self.mark(offset, size, Class::Integer, Class::Integer)
            }
            Kind::Float(FloatFormat::X87) => self.mark(offset, size, Class::X87, Class::X87Up),
            Kind::Complex(FloatFormat::X87 | FloatFormat::Quad) => {
                self.mark(offset, size, Class::Memory, Class::Memory)
            }
            Kind::Complex(_) => self.mark(offset, size, Class::Sse, Class::Sse),
            Kind::Float(_) => self.mark(offset, size, Class::Sse, Class::SseUp),
            // The compilers disagree on tiny vectors and on those of one element.
            Kind::Array(vector) if size >= 8 && vector.count > Some(1) => {
                self.mark(offset, size, Class::Sse, Class::SseUp)
            }
            _ => None,
        }
    }

    fn visit_record(&mut self, record: &Record, start: u64) -> Option<()> {
        for field in &record.fields {
            let offset = start.checked_add(field.offset)?;
            self.maybe_memory |= matches!(field.ty.kind(), Kind::Float(FloatFormat::Quad));
            match field.bits {
                Some(_) if field.role == FieldRole::Anonymous && !self.count_unnamed_bits => {}
                Some(bits) => {
                    let bytes = (u64::from(bits.shift) + u64::from(bits.width)).div_ceil(8);
                    self.mark(offset, bytes, Class::Integer, Class::Integer)?;
                }
                None => {
                    // clang minds a misaligned aggregate, and gcc only the scalars in it.
                    self.maybe_memory |= !offset.is_multiple_of(field.ty.alignment());
                    self.visit(&field.ty, offset)?;
                }
            }
        }
        Some(())
    }

    fn mark(&mut self, offset: u64, size: u64, first: Class, rest: Class) -> Option<()> {
        let words =
            usize::try_from(offset / 8).ok()?..usize::try_from(offset.checked_add(size)?.div_ceil(8)).ok()?;
        for (index, class) in self.classes.get_mut(words)?.iter_mut().enumerate() {
            *class = merge(*class, if index == 0 { first } else { rest });
        }
        Some(())
    }
}
