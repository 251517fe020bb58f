//! C's operators.

use itt_types::{Kind, Type};

use super::number::{INT, LONG, Number};
use super::{Checker, Lowered, Operand, Storage};
use crate::bind::{BinaryOp, Ir, Scalar};
use crate::syntax::expression::ast::{self, Binary, Literal, Node, Unary};

const SIGN_BIT: u64 = 1 << 63;

type Typed = Lowered<(Type, Storage)>;

impl Checker<'_> {
    pub(super) fn unary(&mut self, operator: Unary, operand: &Node) -> Typed {
        let operand = self.operand(operand)?;
        let number = match operator {
            Unary::Dereference => {
                return self.dereference(&operand).map(|object| (object.ty, object.storage));
            }
            Unary::AddressOf => {
                let address = self.address(&operand)?;
                return Ok((Type::pointer_to(operand.ty), Storage::Computed(address)));
            }
            Unary::Not => {
                return Ok(Number::boolean(self.number(&operand)?.truth().with(BinaryOp::Equal, 0)).typed());
            }
            Unary::Complement => self.integer(&operand)?,
            Unary::Plus | Unary::Negate => self.term(&operand)?,
        };
        let ir = match operator {
            Unary::Complement => number.ir.with(BinaryOp::Xor, u64::MAX),
            Unary::Negate if number.scalar.is_floating() => number.ir.with(BinaryOp::Xor, SIGN_BIT),
            Unary::Negate => Ir::Constant(0).binary(BinaryOp::Subtract, number.ir),
            _ => number.ir,
        };
        Ok(Number::narrowed(number.scalar.promoted(), ir).typed())
    }

    pub(super) fn binary(&mut self, operator: Binary, left: &Node, right: &Node) -> Typed {
        let (left, right) = self.operands(left, right)?;
        let number = match operator {
            Binary::And | Binary::Or => {
                let (first, second) = (self.number(&left)?.truth(), self.number(&right)?.truth());
                Number::boolean(match operator {
                    Binary::And => first.select(second, Ir::Constant(0)),
                    _ => first.select(Ir::Constant(1), second),
                })
            }
            Binary::ShiftLeft | Binary::ShiftRight => {
                let (value, count) = (self.integer(&left)?, self.integer(&right)?);
                let scalar = value.scalar.promoted();
                let right = BinaryOp::ShiftRight { signed: scalar.is_signed() };
                let op = if operator == Binary::ShiftLeft { BinaryOp::ShiftLeft } else { right };
                Number::narrowed(scalar, value.ir.binary(op, count.ir))
            }
            Binary::Add | Binary::Subtract if is_address(&left) => {
                return self.offset(operator, &left, &right);
            }
            Binary::Add if is_address(&right) => return self.offset(operator, &right, &left),
            _ if is_comparison(operator) => self.comparison(operator, &left, &right)?,
            _ => self.arithmetic(operator, &left, &right)?,
        };
        Ok(number.typed())
    }

    pub(super) fn conditional(&mut self, condition: &Node, then: &Node, otherwise: &Node) -> Typed {
        let condition = self.operand(condition)?;
        let condition = self.number(&condition)?.truth();
        let (then, otherwise) = (self.operand(then)?, self.operand(otherwise)?);
        let (first, second) = (self.term(&then)?, self.term(&otherwise)?);
        let scalar = first.scalar.common(second.scalar);
        let ty = match [&then, &otherwise].into_iter().find(|branch| is_address(branch)) {
            Some(address) if !scalar.is_floating() => pointer_type(address),
            _ if then.ty.name().is_some() && then.ty.name() == otherwise.ty.name() => then.ty.clone(),
            _ => scalar.ty(),
        };
        Ok((ty, Storage::Computed(condition.select(first.convert(scalar).ir, second.convert(scalar).ir))))
    }

    /// Beside a value of an enum, the names of its enumerators are in scope.
    fn operands(&mut self, left: &Node, right: &Node) -> Lowered<(Operand, Operand)> {
        match (self.operand(left), self.operand(right)) {
            (Ok(known), other) => {
                let other = self.or_enumerator(other, right, &known)?;
                Ok((known, other))
            }
            (other, Ok(known)) => Ok((self.or_enumerator(other, left, &known)?, known)),
            (Err(mistake), Err(_)) => Err(mistake),
        }
    }

    fn or_enumerator(&self, lowered: Lowered<Operand>, node: &Node, beside: &Operand) -> Lowered<Operand> {
        let Kind::Enum(enumeration) = beside.ty.kind() else { return lowered };
        let name = match &node.kind {
            ast::Kind::Name(name) if lowered.is_err() && self.scope.parameter(name).is_none() => {
                name.rsplit("::").next().unwrap_or(name).into()
            }
            ast::Kind::Literal(Literal::String(name)) => String::from_utf8_lossy(name),
            _ => return lowered,
        };
        let found =
            enumeration.enumerators.iter().find(|enumerator| enumerator.name == name).ok_or_else(|| {
                let names: Vec<&str> = enumeration.enumerators.iter().map(|e| e.name.as_str()).collect();
                let message = format!("`{name}` is neither a variable nor an enumerator of `{}`", beside.ty);
                self.error(&node.range, message).with_choices(&name, &names)
            })?;
        let value = Ir::Constant(found.value as u64).extend(Scalar::of(&beside.ty).unwrap_or(LONG).width());
        Ok(Operand { ty: beside.ty.clone(), storage: Storage::Computed(value), range: node.range.clone() })
    }

    fn arithmetic(&mut self, operator: Binary, left: &Operand, right: &Operand) -> Lowered<Number> {
        let takes_floats =
            matches!(operator, Binary::Add | Binary::Subtract | Binary::Multiply | Binary::Divide);
        let read = if takes_floats { Self::term } else { Self::integer };
        let (left, right) = (read(self, left)?, read(self, right)?);
        let scalar = left.scalar.common(right.scalar);
        let signed = scalar.is_signed();
        let op = match (operator, scalar.is_floating()) {
            (Binary::Add, true) => BinaryOp::DoubleAdd,
            (Binary::Subtract, true) => BinaryOp::DoubleSubtract,
            (Binary::Multiply, true) => BinaryOp::DoubleMultiply,
            (_, true) => BinaryOp::DoubleDivide,
            (Binary::Add, _) => BinaryOp::Add,
            (Binary::Subtract, _) => BinaryOp::Subtract,
            (Binary::Multiply, _) => BinaryOp::Multiply,
            (Binary::Divide, _) => BinaryOp::Divide { signed },
            (Binary::Remainder, _) => BinaryOp::Remainder { signed },
            (Binary::BitAnd, _) => BinaryOp::And,
            (Binary::BitOr, _) => BinaryOp::Or,
            (_, _) => BinaryOp::Xor,
        };
        Ok(Number::narrowed(scalar, left.convert(scalar).ir.binary(op, right.convert(scalar).ir)))
    }

    fn comparison(&mut self, operator: Binary, left: &Operand, right: &Operand) -> Lowered<Number> {
        if let Some(order) = self.text_order(left, right)? {
            let number = |ir| Number { scalar: INT, ir };
            return Ok(compare(operator, number(order), number(Ir::Constant(0))));
        }
        let (first, second) = (self.term(left)?, self.term(right)?);
        let tests_sign =
            matches!(operator, Binary::Less | Binary::GreaterOrEqual) && second.ir == Ir::Constant(0);
        if tests_sign && first.scalar == Scalar::U64 && matches!(left.storage, Storage::Untyped(_)) {
            let name = self.written(&left.range);
            return Err(self
                .error(&left.range, format!("`{name}` is unsigned, so it is never negative"))
                .with_help(format!("write `(int){name}` or `(long){name}`, as the function declares it")));
        }
        Ok(compare(operator, first, second))
    }

    /// A pointer plus or minus a number of elements, or the elements between two pointers.
    fn offset(&mut self, operator: Binary, pointer: &Operand, other: &Operand) -> Typed {
        let pointee = self.pointee(pointer)?;
        let size = if matches!(pointee.kind(), Kind::Void) { Some(1) } else { pointee.size() };
        let size = size.ok_or_else(|| self.type_error(pointer, "points to something of unknown size"))?;
        let (address, amount) = (self.number(pointer)?.ir, self.integer(other)?.ir);
        let op = if operator == Binary::Add { BinaryOp::Add } else { BinaryOp::Subtract };
        match (is_address(other), operator) {
            (false, _) => {
                let moved = address.binary(op, amount.with(BinaryOp::Multiply, size));
                Ok((Type::pointer_to(pointee), Storage::Computed(moved)))
            }
            (true, Binary::Subtract) => {
                let ir = address.binary(op, amount).with(BinaryOp::Divide { signed: true }, size);
                Ok(Number { scalar: LONG, ir }.typed())
            }
            (true, _) => Err(self.type_error(other, "cannot be added to a pointer")),
        }
    }
}

fn pointer_type(address: &Operand) -> Type {
    match address.ty.kind() {
        Kind::Array(array) => Type::pointer_to(array.element.clone()),
        _ => address.ty.clone(),
    }
}

pub fn is_address(operand: &Operand) -> bool {
    matches!(operand.ty.kind(), Kind::Pointer(_) | Kind::Array(_))
}

fn is_comparison(operator: Binary) -> bool {
    use Binary::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
    matches!(operator, Less | LessOrEqual | Greater | GreaterOrEqual | Equal | NotEqual)
}

fn compare(operator: Binary, left: Number, right: Number) -> Number {
    let scalar = left.scalar.common(right.scalar);
    let signed = scalar.is_signed();
    let is_reversed = matches!(operator, Binary::Greater | Binary::GreaterOrEqual);
    let (left, right) = if is_reversed { (right, left) } else { (left, right) };
    let op = match (operator, scalar.is_floating()) {
        (Binary::Less | Binary::Greater, true) => BinaryOp::DoubleLess,
        (Binary::Less | Binary::Greater, false) => BinaryOp::Less { signed },
        (Binary::LessOrEqual | Binary::GreaterOrEqual, true) => BinaryOp::DoubleLessOrEqual,
        (Binary::LessOrEqual | Binary::GreaterOrEqual, false) => BinaryOp::LessOrEqual { signed },
        (_, true) => BinaryOp::DoubleEqual,
        (Binary::NotEqual, false) => BinaryOp::NotEqual,
        (_, false) => BinaryOp::Equal,
    };
    let result = left.convert(scalar).ir.binary(op, right.convert(scalar).ir);
    let is_negated = operator == Binary::NotEqual && scalar.is_floating();
    Number::boolean(if is_negated { result.with(BinaryOp::Equal, 0) } else { result })
}
