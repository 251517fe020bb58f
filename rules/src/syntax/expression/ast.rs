//! The tree of an expression.

use std::ops::Range;

#[derive(Clone, Debug)]
pub struct Node {
    pub kind: Kind,
    /// Its place in the expression's text.
    pub range: Range<usize>,
    /// The levels of the tree from here down.
    pub height: usize,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Literal(Literal),
    Name(String),
    Unary(Unary, Box<Node>),
    Binary(Binary, Box<Node>, Box<Node>),
    Conditional {
        condition: Box<Node>,
        then: Box<Node>,
        otherwise: Box<Node>,
    },
    /// `base.field` or `base->field`.
    Member {
        base: Box<Node>,
        field: Range<usize>,
    },
    Index {
        base: Box<Node>,
        index: Box<Node>,
    },
    Cast {
        type_name: Range<usize>,
        operand: Box<Node>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    /// With the size in bytes and the signedness that C gives it.
    Integer {
        value: u64,
        size: u8,
        signed: bool,
    },
    Float(f32),
    Double(f64),
    String(Vec<u8>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    Plus,
    Negate,
    Complement,
    Not,
    Dereference,
    AddressOf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Multiply,
    Divide,
    Remainder,
    Add,
    Subtract,
    ShiftLeft,
    ShiftRight,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
    BitAnd,
    BitXor,
    BitOr,
    And,
    Or,
}

impl Kind {
    pub fn children(&self) -> Vec<&Node> {
        match self {
            Kind::Literal(_) | Kind::Name(_) => vec![],
            Kind::Unary(_, only) | Kind::Member { base: only, .. } | Kind::Cast { operand: only, .. } => {
                vec![only]
            }
            Kind::Binary(_, left, right) | Kind::Index { base: left, index: right } => vec![left, right],
            Kind::Conditional { condition, then, otherwise } => vec![condition, then, otherwise],
        }
    }
}

impl Node {
    /// The first use of any of these names.
    pub fn find_name(&self, names: &[&str]) -> Option<Range<usize>> {
        match &self.kind {
            Kind::Name(name) if names.contains(&name.as_str()) => Some(self.range.clone()),
            kind => kind.children().into_iter().find_map(|child| child.find_name(names)),
        }
    }
}
