//! Integer constant expressions: enumerators, array lengths and bit-field widths.

use super::Parser;
use crate::header::error::{Problem, Result};
use crate::header::integer::Integer;
use crate::header::lexer::is_word;
use crate::{Enum, Kind};

/// Binary operators, loosest first.
const PRECEDENCE: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

impl Parser<'_> {
    pub(super) fn constant(&mut self) -> Result<Integer> {
        let condition = self.binary(0)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let yes = self.nested(Self::constant)?;
        self.expect(":")?;
        let no = self.nested(Self::constant)?;
        Ok(if condition.value != 0 { yes } else { no })
    }

    fn binary(&mut self, loosest: usize) -> Result<Integer> {
        let mut left = self.nested(Self::operand)?;
        while let Some(level) = PRECEDENCE.iter().position(|operators| operators.contains(&self.peek()))
            && level >= loosest
        {
            let span = self.span();
            let operator = self.take();
            let right = self.nested(|this| this.binary(level + 1))?;
            let undefined = Problem::Invalid("this divides by zero or shifts too far");
            left = left.binary(&operator, right).ok_or(undefined.at(self.span_from(&span)))?;
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Integer> {
        let start = self.span();
        match self.peek() {
            "-" | "+" | "~" | "!" => {
                let operator = self.take();
                Ok(self.nested(Self::operand)?.unary(&operator))
            }
            "(" => self.cast_or_group(),
            "sizeof" | "alignof" | "_Alignof" | "__alignof__" => {
                let wants_size = self.take() == "sizeof";
                self.expect("(")?;
                let ty = self.type_name()?;
                self.expect(")")?;
                let ty = self.sized(&ty, &self.span_from(&start))?;
                let bytes = if wants_size { ty.size().unwrap_or(0) } else { ty.alignment() };
                Ok(Integer::fitting(bytes.into()).cast(8, false))
            }
            word if is_word(word) => {
                let name = self.path()?;
                let declared =
                    self.candidates(&name).find_map(|full| self.scope.constants.get(&full).copied());
                let value = declared.or_else(|| standard_constant(&name).map(Integer::fitting));
                value.ok_or_else(|| Problem::UnknownConstant(name).at(self.span_from(&start)))
            }
            text => {
                let value = Integer::literal(text).ok_or_else(|| self.expected("an integer"))?;
                self.position += 1;
                Ok(value)
            }
        }
    }

    fn cast_or_group(&mut self) -> Result<Integer> {
        self.expect("(")?;
        let start = self.span();
        if !self.at_known_type() {
            let value = self.constant()?;
            self.expect(")")?;
            return Ok(value);
        }
        let ty = self.type_name()?;
        let (Kind::Integer { size, signed }
        | Kind::Char { size, signed }
        | Kind::Enum(Enum { size, signed, .. })) = ty.kind()
        else {
            return Err(
                Problem::Invalid("a constant can be cast only to an integer").at(self.span_from(&start))
            );
        };
        self.expect(")")?;
        Ok(self.nested(Self::operand)?.cast(*size, *signed))
    }

    /// Declares a constant here, and also without its scopes if that name is free, as C would.
    pub(super) fn declare_constant(&mut self, name: &str, value: Integer) {
        let full = self.qualify(name);
        let constants = &mut self.scope.to_mut().constants;
        constants.insert(full, value);
        constants.entry(name.to_owned()).or_insert(value);
    }
}

fn standard_constant(name: &str) -> Option<i128> {
    Some(match name {
        "false" => 0,
        "true" => 1,
        "CHAR_BIT" => 8,
        "NAME_MAX" | "UINT8_MAX" => 255,
        "PATH_MAX" => 4096,
        "UINT16_MAX" => u16::MAX.into(),
        "INT_MIN" | "INT32_MIN" => i32::MIN.into(),
        "INT_MAX" | "INT32_MAX" => i32::MAX.into(),
        "UINT_MAX" | "UINT32_MAX" => u32::MAX.into(),
        "INT64_MAX" => i64::MAX.into(),
        "UINT64_MAX" | "SIZE_MAX" => u64::MAX.into(),
        _ => return None,
    })
}
