//! Builds the tree of an expression, with C's precedence.

use std::ops::Range;

use super::SyntaxError;
use super::ast::{Binary, Kind, Node, Unary};
use super::lexer::{Token, TokenKind, tokenize};
use crate::limits::EXPRESSION_DEPTH;

const TYPE_KEYWORDS: [&str; 17] = [
    "void", "char", "short", "int", "long", "float", "double", "signed", "unsigned", "bool", "_Bool",
    "const", "volatile", "struct", "union", "enum", "class",
];

type Parsed = Result<Node, SyntaxError>;

pub fn parse(text: &str, is_type: &dyn Fn(&str) -> bool) -> Parsed {
    let mut parser = Parser { tokens: tokenize(text)?, position: 0, depth: 0, is_type };
    let tree = parser.conditional()?;
    match parser.peek().kind {
        TokenKind::End => Ok(tree),
        _ => Err(parser.unexpected("an operator")),
    }
}

struct Parser<'a> {
    tokens: Vec<Token<'a>>,
    position: usize,
    depth: usize,
    is_type: &'a dyn Fn(&str) -> bool,
}

impl<'a> Parser<'a> {
    fn conditional(&mut self) -> Parsed {
        let condition = self.binary(0)?;
        if !self.accept("?") {
            return Ok(condition);
        }
        let then = Box::new(self.nested(Self::conditional)?);
        self.expect(":")?;
        let otherwise = Box::new(self.nested(Self::conditional)?);
        self.node(
            condition.range.start,
            Kind::Conditional { condition: Box::new(condition), then, otherwise },
        )
    }

    fn binary(&mut self, weakest: u8) -> Parsed {
        let mut left = self.unary()?;
        while let Some((operator, strength)) = binary_operator(self.peek().text)
            && strength >= weakest
        {
            self.position += 1;
            let right = self.nested(|parser| parser.binary(strength + 1))?;
            left = self.node(left.range.start, Kind::Binary(operator, Box::new(left), Box::new(right)))?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed {
        let start = self.peek().range.start;
        if let Some(operator) = unary_operator(self.peek().text) {
            self.position += 1;
            let operand = Box::new(self.nested(Self::unary)?);
            return self.node(start, Kind::Unary(operator, operand));
        }
        if let Some(close) = self.end_of_cast() {
            let type_name = self.tokens[self.position + 1].range.start..self.tokens[close - 1].range.end;
            self.position = close + 1;
            let operand = Box::new(self.nested(Self::unary)?);
            return self.node(start, Kind::Cast { type_name, operand });
        }
        self.postfix()
    }

    /// The index of the closing parenthesis, if a cast starts here.
    fn end_of_cast(&self) -> Option<usize> {
        let [open, rest @ ..] = &self.tokens[self.position..] else { return None };
        if open.text != "(" {
            return None;
        }
        let mut depth = 1;
        let length = rest.iter().position(|token| {
            depth += i32::from(token.text == "(") - i32::from(token.text == ")");
            depth == 0
        })?;
        let next = rest.get(length + 1)?;
        let is_cast = match &rest[..length] {
            [first, ..] if first.kind != TokenKind::Name => false,
            [first, ..] if TYPE_KEYWORDS.contains(&first.text) => true,
            [only] => {
                let starts_operand = matches!(next.kind, TokenKind::Name | TokenKind::Literal(_))
                    || matches!(next.text, "(" | "!" | "~");
                starts_operand || (self.is_type)(only.text)
            }
            // No expression ends in `*`, or has a qualifier after a name.
            [_, second, ..] if TYPE_KEYWORDS.contains(&second.text) => true,
            [.., last] => matches!(last.text, "*" | "const"),
            [] => false,
        };
        is_cast.then_some(self.position + 1 + length)
    }

    fn postfix(&mut self) -> Parsed {
        let mut base = self.primary()?;
        loop {
            let start = base.range.start;
            let kind = if self.accept(".") || self.accept("->") {
                Kind::Member { base: Box::new(base), field: self.field()? }
            } else if self.accept("[") {
                let index = Box::new(self.nested(Self::conditional)?);
                self.expect("]")?;
                Kind::Index { base: Box::new(base), index }
            } else {
                return Ok(base);
            };
            base = self.node(start, kind)?;
        }
    }

    fn field(&mut self) -> Result<Range<usize>, SyntaxError> {
        let Token { kind: TokenKind::Name, range, .. } = self.peek().clone() else {
            return Err(self.unexpected("the name of a field"));
        };
        self.position += 1;
        Ok(range)
    }

    fn primary(&mut self) -> Parsed {
        let token = self.peek().clone();
        if self.accept("(") {
            let inner = self.nested(Self::conditional)?;
            self.expect(")")?;
            return self.node(token.range.start, inner.kind);
        }
        let kind = match token.kind {
            TokenKind::Literal(literal) => Kind::Literal(literal),
            TokenKind::Name if !TYPE_KEYWORDS.contains(&token.text) => Kind::Name(token.text.to_owned()),
            _ => return Err(self.unexpected("a value")),
        };
        self.position += 1;
        self.node(token.range.start, kind)
    }

    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        if self.depth == EXPRESSION_DEPTH {
            return Err(too_deep(self.peek().range.clone()));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// A node that reaches from `start` to the last token taken.
    fn node(&self, start: usize, kind: Kind) -> Parsed {
        let range = start..self.tokens[self.position - 1].range.end;
        let height = 1 + kind.children().iter().map(|child| child.height).max().unwrap_or(0);
        if height > EXPRESSION_DEPTH { Err(too_deep(range)) } else { Ok(Node { kind, range, height }) }
    }

    fn peek(&self) -> &Token<'a> {
        &self.tokens[self.position]
    }

    fn accept(&mut self, symbol: &str) -> bool {
        let found = self.peek().text == symbol;
        self.position += usize::from(found);
        found
    }

    fn expect(&mut self, symbol: &str) -> Result<(), SyntaxError> {
        if self.accept(symbol) { Ok(()) } else { Err(self.unexpected(&format!("`{symbol}`"))) }
    }

    fn unexpected(&self, expected: &str) -> SyntaxError {
        let token = self.peek();
        let message = match token.text {
            "" => format!("expected {expected}, but the expression ends here"),
            "=" => "expressions only read; compare with `==`".to_owned(),
            "++" | "--" => format!("expressions only read, so `{}` is not allowed", token.text),
            "(" => "expressions cannot call functions".to_owned(),
            "and" => "write `&&` for `and`".to_owned(),
            "or" => "write `||` for `or`".to_owned(),
            found => format!("expected {expected}, found `{found}`"),
        };
        SyntaxError::new(token.range.clone(), message)
    }
}

fn too_deep(range: Range<usize>) -> SyntaxError {
    SyntaxError::new(range, format!("an expression nests at most {EXPRESSION_DEPTH} levels deep"))
}

fn unary_operator(symbol: &str) -> Option<Unary> {
    Some(match symbol {
        "+" => Unary::Plus,
        "-" => Unary::Negate,
        "~" => Unary::Complement,
        "!" => Unary::Not,
        "*" => Unary::Dereference,
        "&" => Unary::AddressOf,
        _ => return None,
    })
}

/// The operator, and how tightly it binds.
fn binary_operator(symbol: &str) -> Option<(Binary, u8)> {
    Some(match symbol {
        "*" => (Binary::Multiply, 9),
        "/" => (Binary::Divide, 9),
        "%" => (Binary::Remainder, 9),
        "+" => (Binary::Add, 8),
        "-" => (Binary::Subtract, 8),
        "<<" => (Binary::ShiftLeft, 7),
        ">>" => (Binary::ShiftRight, 7),
        "<" => (Binary::Less, 6),
        "<=" => (Binary::LessOrEqual, 6),
        ">" => (Binary::Greater, 6),
        ">=" => (Binary::GreaterOrEqual, 6),
        "==" => (Binary::Equal, 5),
        "!=" => (Binary::NotEqual, 5),
        "&" => (Binary::BitAnd, 4),
        "^" => (Binary::BitXor, 3),
        "|" => (Binary::BitOr, 2),
        "&&" => (Binary::And, 1),
        "||" => (Binary::Or, 0),
        _ => return None,
    })
}
