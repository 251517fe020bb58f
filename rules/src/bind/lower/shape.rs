//! Decides what a capture records: a number, a list, an array, text or bytes.

use itt_types::{Kind, Type};

use super::arithmetic::is_address;
use super::number::Number;
use super::{Checker, Lowered, Lowering, Operand, Storage};
use crate::bind::{BinaryOp, BoundCapture, Ir, Scalar, Shape, TextLength};
use crate::{Capture, CaptureType, CaptureValue, Expression, Moment, Names, limits};

/// `wchar_t`, for a `wstring` whose own type does not say.
const WIDE_UNIT_SIZE: u8 = 4;

/// A shape, and the type of its numbers.
type Shaped = Lowered<(Shape, Type)>;

impl Lowering<'_> {
    pub fn capture(&mut self, capture: &Capture) -> Lowered<BoundCapture> {
        let at = capture.at;
        let count = capture.count.as_ref().map(|count| self.count(count, at)).transpose()?;
        let (shape, ty) = match &capture.value {
            CaptureValue::List(items) => self.list(items, capture)?,
            CaptureValue::One(value) => {
                let (mut checker, operand) = self.check(value, at)?;
                let (shape, ty) = checker.shape(&operand, capture, count)?;
                if capture.names.is_some() && scalar_of(&shape).is_none_or(Scalar::is_floating) {
                    return Err(checker.type_error(&operand, "`names` cannot apply to"));
                }
                (shape, ty)
            }
        };
        let enumerators = enumerators(&ty).filter(|_| capture.capture_type.is_none());
        let names = match (enumerators, capture.names.clone()) {
            (Some(mut names), Some(written)) => {
                names.by_value.extend(written.by_value);
                Some(Names { otherwise: written.otherwise, ..names })
            }
            (enumerators, written) => enumerators.or(written),
        };
        Ok(BoundCapture { key: capture.key.clone(), at, description: describe(&shape, &ty), shape, names })
    }

    /// The number or the array that a counter or histogram takes.
    pub fn numbers(
        &mut self,
        key: &str,
        value: &Expression,
        count: Option<&Expression>,
        at: Moment,
    ) -> Lowered<BoundCapture> {
        let count = count.map(|count| self.count(count, at)).transpose()?;
        let (mut checker, operand) = self.check(value, at)?;
        let (shape, ty) = match count {
            Some(count) => checker.array(&operand, None, count, limits::LARGEST_MAX)?,
            None if is_address(&operand) => {
                let mistake = checker.type_error(&operand, "is not a number");
                return Err(mistake.with_help("a histogram takes arrays only with a `count`"));
            }
            None => checker.scalar(&operand, None)?,
        };
        let (names, description) = (enumerators(&ty), describe(&shape, &ty));
        Ok(BoundCapture { key: key.to_owned(), at, shape, names, description })
    }

    fn count(&mut self, count: &Expression, at: Moment) -> Lowered<Number> {
        let (mut checker, operand) = self.check(count, at)?;
        if is_address(&operand) {
            return Err(checker.type_error(&operand, "is not a count"));
        }
        checker.integer(&operand)
    }

    fn list(&mut self, items: &[Expression], capture: &Capture) -> Shaped {
        let wanted = capture.capture_type.and_then(scalar_for);
        let (mut numbers, mut types) = (Vec::new(), Vec::new());
        for item in items {
            let (mut checker, operand) = self.check(item, capture.at)?;
            let number = checker.number_as(&operand, wanted)?;
            if capture.names.is_some() && number.scalar.is_floating() {
                return Err(checker.type_error(&operand, "`names` cannot apply to"));
            }
            numbers.push(number);
            types.push(operand.ty);
        }
        let scalars = numbers.iter().map(|number| number.scalar);
        let scalar = scalars.reduce(holding_both).unwrap_or(Scalar::S32);
        types.dedup_by(|a, b| a.name().is_some() && a.name() == b.name());
        let ty = types.pop().filter(|_| types.is_empty()).unwrap_or_else(|| scalar.ty());
        let values = numbers.into_iter().map(|number| number.convert(scalar).recorded()).collect();
        Ok((Shape::List { scalar, values }, ty))
    }
}

impl Checker<'_> {
    fn shape(&mut self, operand: &Operand, capture: &Capture, count: Option<Number>) -> Shaped {
        let max = capture.max;
        let text = match capture.capture_type {
            Some(CaptureType::Bytes) => return self.byte_string(operand, count, max),
            Some(CaptureType::String) => Some(self.text_as(operand, false)?),
            Some(CaptureType::WideString) => Some(self.text_as(operand, true)?),
            Some(_) => None,
            None => self.text(operand)?,
        };
        if let Some(mut text) = text {
            match (&text.length, count) {
                (TextLength::Exactly(_), Some(_)) => return Err(self.type_error(operand, "takes no `count`")),
                // A negative length is then a huge one: many C functions take -1 for "up to the NUL".
                (_, Some(count)) => text.length = TextLength::AtMost(count.ir),
                (_, None) => {}
            }
            return Ok((Shape::Text { text, max }, operand.ty.clone()));
        }
        let wanted = capture.capture_type.and_then(scalar_for);
        match (operand.ty.kind(), count) {
            (Kind::Pointer(_), Some(count))
                if wanted.is_none() && matches!(self.pointee(operand)?.kind(), Kind::Void) =>
            {
                self.byte_string(operand, Some(count), max)
            }
            (_, Some(count)) => self.array(operand, wanted, count, max),
            (Kind::Array(array), None) if wanted != Some(Scalar::Pointer) => {
                let count = array.count.ok_or_else(|| self.type_error(operand, "needs a `count`"))?;
                self.whole_array(operand, wanted, count, max)
            }
            (Kind::Record(record), None) => {
                let fields: Vec<String> = record.members().into_iter().map(|member| member.name).collect();
                let mistake = self.type_error(operand, "is not a number or text: capture its fields");
                Err(mistake.with_choices("", &fields))
            }
            _ => self.scalar(operand, wanted),
        }
    }

    fn text_as(&mut self, operand: &Operand, is_wide: bool) -> Lowered<crate::TextInMemory> {
        match self.text(operand)? {
            Some(text) if (text.unit_size > 1) == is_wide => Ok(text),
            _ if !is_wide => self.characters(operand, 1),
            _ => {
                let is_utf16 = self.pointee(operand).is_ok_and(|unit| unit.size() == Some(2));
                self.characters(operand, if is_utf16 { 2 } else { WIDE_UNIT_SIZE })
            }
        }
    }

    fn number_as(&mut self, operand: &Operand, wanted: Option<Scalar>) -> Lowered<Number> {
        match wanted {
            Some(scalar) => self.converted(operand, scalar),
            None => self.number(operand),
        }
    }

    fn scalar(&mut self, operand: &Operand, wanted: Option<Scalar>) -> Shaped {
        let number = self.number_as(operand, wanted)?;
        Ok((Shape::Scalar { scalar: number.scalar, value: number.recorded() }, operand.ty.clone()))
    }

    /// An array whose length its type gives. One that was passed by value is read element by element.
    fn whole_array(&mut self, operand: &Operand, wanted: Option<Scalar>, count: u64, max: u32) -> Shaped {
        let element = self.pointee(operand)?;
        let own = Scalar::of(&element).ok_or_else(|| self.type_error(operand, "does not hold numbers"))?;
        let scalar = wanted.unwrap_or(own);
        let is_copyable = scalar == own && matches!(operand.storage, Storage::Memory { .. });
        if is_copyable || count > u64::from(max).min(limits::LIST_LENGTH as u64) {
            return self.array(operand, wanted, Number { scalar: Scalar::U64, ir: Ir::Constant(count) }, max);
        }
        let values = (0..count).map(|position| {
            let element = self.element(operand, Ir::Constant(position))?;
            Ok(self.converted(&element, scalar)?.recorded())
        });
        Ok((Shape::List { scalar, values: values.collect::<Lowered<_>>()? }, element))
    }

    fn array(&mut self, operand: &Operand, wanted: Option<Scalar>, count: Number, max: u32) -> Shaped {
        let element =
            if is_address(operand) || wanted.is_none() { self.pointee(operand)? } else { Type::void() };
        let scalar = match (Scalar::of(&element), wanted) {
            (Some(own), Some(wanted))
                if own.size() > 1
                    && (own.size(), own.is_floating()) != (wanted.size(), wanted.is_floating()) =>
            {
                let mistake = self.type_error(operand, &format!("holds {own} and not {wanted}"));
                return Err(mistake
                    .with_help("leave `type` out, or cast the pointer to read its memory as another type"));
            }
            (_, Some(scalar)) | (Some(scalar), None) => scalar,
            (None, None) => return Err(self.type_error(operand, "does not point to numbers")),
        };
        Ok((
            Shape::Array { scalar, address: self.as_address(operand)?, count: not_negative(count), max },
            element,
        ))
    }

    /// `count` bytes at an address; or without one, the whole of an object or of what a pointer points to.
    fn byte_string(&mut self, operand: &Operand, count: Option<Number>, max: u32) -> Shaped {
        let is_pointer = matches!(operand.ty.kind(), Kind::Pointer(_));
        let (address, count) =
            match (count, operand.ty.text().map(|_| self.text(operand)).transpose()?.flatten()) {
                (
                    None,
                    Some(crate::TextInMemory { address, unit_size, length: TextLength::Exactly(length) }),
                ) => (address, length.with(BinaryOp::Multiply, unit_size.into())),
                (Some(count), _) => (self.as_address(operand)?, not_negative(count)),
                (None, _) => {
                    let object = if is_pointer { self.dereference(operand)? } else { operand.clone() };
                    // A pointer to single bytes says nothing about the length of its buffer.
                    let is_known = |size: &u64| {
                        !matches!(operand.storage, Storage::Untyped(_)) && (!is_pointer || *size > 1)
                    };
                    let size = object.ty.size().filter(is_known);
                    let size =
                        size.ok_or_else(|| self.error(&operand.range, "these bytes need a `count`"))?;
                    (self.address(&object)?, Ir::Constant(size))
                }
            };
        Ok((Shape::Bytes { address, count, max }, operand.ty.clone()))
    }
}

/// A failed `read` returns -1, which is no bytes at all.
fn not_negative(count: Number) -> Ir {
    match count.ir {
        Ir::Constant(value) if value as i64 >= 0 => count.ir,
        _ if !count.scalar.is_signed() => count.ir,
        ir => ir.clone().with(BinaryOp::Less { signed: true }, 0).select(Ir::Constant(0), ir),
    }
}

/// Unlike C's conversions, this keeps a negative number negative beside a `u32`.
fn holding_both(a: Scalar, b: Scalar) -> Scalar {
    match a.common(b) {
        _ if a == b => a,
        Scalar::U32 if a.is_signed() || b.is_signed() => Scalar::S64,
        common => common,
    }
}

fn scalar_for(capture_type: CaptureType) -> Option<Scalar> {
    Some(match capture_type {
        CaptureType::U64 => Scalar::U64,
        CaptureType::S64 => Scalar::S64,
        CaptureType::U32 => Scalar::U32,
        CaptureType::S32 => Scalar::S32,
        CaptureType::U16 => Scalar::U16,
        CaptureType::S16 => Scalar::S16,
        CaptureType::U8 => Scalar::U8,
        CaptureType::S8 => Scalar::S8,
        CaptureType::Float => Scalar::Float,
        CaptureType::Double => Scalar::Double,
        CaptureType::Bool => Scalar::Bool,
        CaptureType::Pointer => Scalar::Pointer,
        CaptureType::String | CaptureType::WideString | CaptureType::Bytes => return None,
    })
}

fn scalar_of(shape: &Shape) -> Option<Scalar> {
    match shape {
        Shape::Scalar { scalar, .. } | Shape::List { scalar, .. } | Shape::Array { scalar, .. } => {
            Some(*scalar)
        }
        Shape::Text { .. } | Shape::Bytes { .. } => None,
    }
}

/// Of several enumerators with one value, the first names it.
fn enumerators(ty: &Type) -> Option<Names> {
    let Kind::Enum(enumeration) = ty.kind() else { return None };
    let width = Scalar::of(ty)?.width();
    let mut names = Names::default();
    for enumerator in &enumeration.enumerators {
        names
            .by_value
            .entry(width.extend(enumerator.value as u64))
            .or_insert_with(|| enumerator.name.clone());
    }
    Some(names)
}

fn describe(shape: &Shape, ty: &Type) -> String {
    let recorded = match shape {
        Shape::Scalar { scalar, .. } => scalar.to_string(),
        Shape::List { scalar, values } => format!("{scalar}[{}]", values.len()),
        Shape::Array { scalar, count: Ir::Constant(count), .. } => format!("{scalar}[{count}]"),
        Shape::Array { scalar, .. } => format!("{scalar}[]"),
        Shape::Text { text, .. } => if text.unit_size == 1 { "string" } else { "wstring" }.to_owned(),
        Shape::Bytes { .. } => "bytes".to_owned(),
    };
    match ty.kind() {
        Kind::Enum(_) | Kind::Pointer(_) | Kind::Record(_) => {
            crate::source::printable(&format!("{recorded} ({ty})"))
        }
        _ => recorded,
    }
}
