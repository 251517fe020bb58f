//! Walks the tree of an expression, giving each node a type and a way to read it.

mod access;
mod arithmetic;
mod names;
mod number;
mod read;
mod shape;
mod text;

use std::ops::Range;

use itt_types::{BitField, LookupError, Piece, Type};

use super::scope::Scope;
use super::{Ir, Word};
use crate::syntax::expression::ast::{Kind, Node};
use crate::{Diagnostic, Expression, Moment};

/// Some operands are used twice, so a tree can be much larger than its expression.
const MOST_NODES: usize = 2048;

type Lowered<T> = Result<T, Diagnostic>;

/// Lowers the expressions of one rule, which share the values saved at entry.
pub struct Lowering<'a> {
    scope: &'a Scope<'a>,
    saved: Vec<Ir>,
}

/// Lowers one expression.
struct Checker<'a> {
    scope: &'a Scope<'a>,
    saved: &'a mut Vec<Ir>,
    expression: &'a Expression,
    at: Moment,
}

/// A typed value that has not been read yet.
#[derive(Clone)]
struct Operand {
    ty: Type,
    storage: Storage,
    range: Range<usize>,
}

#[derive(Clone)]
enum Storage {
    /// An integer extended to 64 bits, or a double whichever floating type the operand has.
    Computed(Ir),
    /// A register or stack slot whose real type is unknown, such as `arg0`.
    Untyped(Ir),
    Memory {
        address: Ir,
        bits: Option<BitField>,
    },
    /// The part that starts at `offset` of a parameter or result, as it was at `moment`.
    Pieces {
        pieces: Vec<Piece>,
        offset: u64,
        bits: Option<BitField>,
        moment: Moment,
    },
    Literal(Vec<u8>),
}

impl<'a> Lowering<'a> {
    pub fn new(scope: &'a Scope<'a>) -> Self {
        Lowering { scope, saved: Vec::new() }
    }

    pub fn into_saved(self) -> Vec<Ir> {
        self.saved
    }

    pub fn condition(&mut self, expression: &Expression, at: Moment) -> Lowered<Word> {
        let (mut checker, operand) = self.check(expression, at)?;
        Ok(Word { at, value: checker.number(&operand)?.truth() })
    }

    pub fn id(&mut self, expression: &Expression, at: Moment) -> Lowered<Word> {
        let (mut checker, operand) = self.check(expression, at)?;
        Ok(Word { at, value: checker.integer(&operand)?.ir })
    }

    fn check<'c>(&'c mut self, expression: &'c Expression, at: Moment) -> Lowered<(Checker<'c>, Operand)> {
        let scope = self.scope;
        let tree = expression.tree(&|name| scope.is_type(name))?;
        let mut checker = Checker { scope, saved: &mut self.saved, expression, at };
        let operand = checker.operand(&tree)?;
        Ok((checker, operand))
    }
}

impl Checker<'_> {
    fn operand(&mut self, node: &Node) -> Lowered<Operand> {
        let range = &node.range;
        let (ty, storage) = match &node.kind {
            Kind::Literal(literal) => number::literal(literal),
            Kind::Name(name) => self.name(name, range)?,
            Kind::Unary(operator, operand) => self.unary(*operator, operand)?,
            Kind::Binary(operator, left, right) => self.binary(*operator, left, right)?,
            Kind::Conditional { condition, then, otherwise } => {
                self.conditional(condition, then, otherwise)?
            }
            Kind::Member { base, field } => self.member(base, field)?,
            Kind::Index { base, index } => self.index(base, index)?,
            Kind::Cast { type_name, operand } => self.cast(type_name, operand)?,
        };
        if let Storage::Computed(ir) | Storage::Memory { address: ir, .. } = &storage
            && ir.nodes().nth(MOST_NODES).is_some()
        {
            return Err(self.error(range, "this expression is too complex"));
        }
        self.through_reference(Operand { ty, storage, range: range.clone() })
    }

    fn written(&self, range: &Range<usize>) -> &str {
        &self.expression.text.as_str()[range.clone()]
    }

    fn error(&self, range: &Range<usize>, message: impl AsRef<str>) -> Diagnostic {
        let message = format!("in `{}`: {}", self.scope.site.name.qualified, message.as_ref());
        Diagnostic::new(&self.expression.text.locate(range.clone()), message)
    }

    /// "`p->x` has type `int`, which …".
    fn type_error(&self, operand: &Operand, complaint: &str) -> Diagnostic {
        let written = self.written(&operand.range);
        match operand.storage {
            Storage::Untyped(_) => self
                .error(&operand.range, format!("`{written}` is an untyped number, which {complaint}"))
                .with_help(format!("cast it, as in `(int *){written}`, or give the rule a `signature`")),
            _ => self
                .error(&operand.range, format!("`{written}` has type `{}`, which {complaint}", operand.ty)),
        }
    }

    fn looked_up<T>(&self, range: &Range<usize>, result: Result<T, LookupError>) -> Lowered<T> {
        result.map_err(|error| self.error(range, error.to_string()))
    }
}
