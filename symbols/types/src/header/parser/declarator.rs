//! The part of a declaration around the name: `*name`, `name[4]`, `(*name)(int)`.

use std::ops::Range;

use super::Parser;
use super::specifiers::{QUALIFIERS, Specifiers, looks_like_macro};
use crate::header::error::{Problem, Result};
use crate::header::layout::Attributes;
use crate::header::lexer::is_word;
use crate::{Kind, Prototype, Type};

pub struct Declarator {
    pub name: Option<String>,
    pub name_span: Range<usize>,
    pub ty: Type,
    pub attributes: Attributes,
    /// Set if this declares a function.
    pub parameters: Option<ParameterList>,
}

pub struct ParameterList {
    pub parameters: Vec<DeclaredParameter>,
    pub variadic: bool,
    /// `const`, `override` or the like follows, which only a method can have.
    pub marks_method: bool,
    /// From `-> T`.
    pub result: Option<Type>,
}

pub struct DeclaredParameter {
    pub name: Option<String>,
    pub ty: Type,
    pub type_span: Range<usize>,
}

/// One step from the specifiers' type towards the declared one.
enum Step {
    Pointer,
    Reference,
    Array(Option<u64>),
    Function(ParameterList),
}

impl Parser<'_> {
    pub(super) fn declarator(&mut self, specifiers: &Specifiers) -> Result<Declarator> {
        self.declarator_in(specifiers, false)
    }

    fn declarator_in(&mut self, specifiers: &Specifiers, is_parameter: bool) -> Result<Declarator> {
        let mut declarator = Declarator {
            name: None,
            name_span: self.span(),
            ty: specifiers.ty.clone(),
            attributes: specifiers.attributes,
            parameters: None,
        };
        let steps = self.nested(|this| this.steps(&mut declarator, is_parameter))?;
        declarator.ty = self.vectorised(declarator.ty, declarator.attributes)?;
        for step in steps {
            declarator.parameters = None;
            let inner = declarator.ty;
            declarator.ty = self.shallow(match step {
                Step::Pointer => Type::pointer_to(inner),
                Step::Reference => Type::reference_to(inner),
                Step::Array(None) => Type::array_of(self.scope.resolve(&inner), None),
                Step::Array(count) => Type::array_of(self.sized(&inner, &specifiers.span)?, count),
                Step::Function(list) => {
                    let list = declarator.parameters.insert(list);
                    Type::new(Kind::Function(Prototype {
                        result: list.result.clone().unwrap_or(inner),
                        parameters: list.parameters.iter().map(|parameter| parameter.ty.clone()).collect(),
                        variadic: list.variadic,
                    }))
                }
            })?;
        }
        Ok(declarator)
    }

    /// Reads the name and attributes into `declarator`, and returns the steps in the order that they apply.
    fn steps(&mut self, declarator: &mut Declarator, is_parameter: bool) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        loop {
            if self.eat("*") {
                steps.push(Step::Pointer);
            } else if self.eat_any(&["&", "&&"]) {
                steps.push(Step::Reference);
            } else if self.at_convention_macro(0) {
                self.position += 1;
            } else if !self.eat_any(&QUALIFIERS) && !self.attributes(&mut declarator.attributes)? {
                break;
            }
        }
        let mut inner = Vec::new();
        if self.at_grouping() {
            self.position += 1;
            inner = self.nested(|this| this.steps(declarator, is_parameter))?;
            self.expect(")")?;
        } else if is_word(self.peek()) {
            let start = self.span();
            declarator.name = Some(self.declared_name()?);
            declarator.name_span = self.span_from(&start);
        }
        let mut suffixes = Vec::new();
        loop {
            self.attributes(&mut declarator.attributes)?;
            if self.peek() == "(" {
                suffixes.push(Step::Function(self.parameter_list()?));
            } else if self.eat("[") {
                // A parameter's first length is lost, and may be any expression.
                let is_lost = is_parameter && inner.is_empty() && suffixes.is_empty();
                suffixes.push(Step::Array(self.array_length(is_lost)?));
            } else {
                break;
            }
        }
        steps.extend(suffixes.into_iter().rev().chain(inner));
        Ok(steps)
    }

    /// Whether an unknown macro stands before the name or its `*`: `void APIENTRY glClear`.
    fn at_convention_macro(&self, ahead: usize) -> bool {
        let next = self.peek_at(ahead + 1);
        looks_like_macro(self.peek_at(ahead)) && (next == "*" || is_word(next) && !next.starts_with("__"))
    }

    /// Tells `(*name)` and `(name)(int)` from a parameter list.
    fn at_grouping(&self) -> bool {
        let first = self.peek_at(1);
        let macro_then_pointer =
            self.at_convention_macro(1) && self.peek_at(2) == "*" && self.peek_at(5) == "(";
        let bare_name = is_word(first) && self.peek_at(2) == ")" && self.peek_at(3) == "(";
        self.peek() == "("
            && (matches!(first, "*" | "&" | "__cdecl" | "__stdcall") || macro_then_pointer || bare_name)
    }

    fn declared_name(&mut self) -> Result<String> {
        let mut name = self.qualified_name()?;
        if self.peek() == "::" {
            return Err(Problem::Unsupported("a pointer to a member").at(self.span()));
        }
        if name == "operator" || name.ends_with("::operator") {
            while !matches!(self.peek(), "(" | ")" | ";" | "," | "") {
                name += &self.take();
            }
            if self.peek_at(1) == ")" && self.peek_at(2) == "(" {
                name += &(self.take() + &self.take());
            }
        }
        Ok(name)
    }

    fn array_length(&mut self, is_lost: bool) -> Result<Option<u64>> {
        if is_lost {
            self.skip_until(&["]"])?;
        }
        if self.eat("]") {
            return Ok(None);
        }
        let start = self.span();
        let length = u64::try_from(self.constant()?.value);
        let length =
            length.map_err(|_| Problem::Invalid("this length is negative").at(self.span_from(&start)))?;
        self.expect("]")?;
        Ok(Some(length))
    }

    pub(super) fn parameter_list(&mut self) -> Result<ParameterList> {
        self.expect("(")?;
        let mut list =
            ParameterList { parameters: Vec::new(), variadic: false, marks_method: false, result: None };
        if self.peek_at(1) == ")" {
            self.eat("void");
        }
        while self.peek() != ")" {
            list.variadic = self.eat("...");
            if list.variadic {
                break;
            }
            list.parameters.push(self.parameter()?);
            if !self.eat(",") {
                break;
            }
        }
        if !self.eat(")") {
            return Err(self.expected("`,` or `)`"));
        }
        self.function_suffixes(&mut list)?;
        Ok(list)
    }

    fn parameter(&mut self) -> Result<DeclaredParameter> {
        let specifiers = self.specifiers()?;
        let Declarator { name, ty, .. } = self.declarator_in(&specifiers, true)?;
        if self.eat("=") {
            self.skip_until(&[",", ")"])?;
        }
        let ty = match ty.kind() {
            Kind::Array(array) if !array.is_vector => Type::pointer_to(array.element.clone()),
            Kind::Function(_) => Type::pointer_to(ty),
            _ => ty,
        };
        Ok(DeclaredParameter { name, ty, type_span: specifiers.span })
    }

    fn function_suffixes(&mut self, list: &mut ParameterList) -> Result<()> {
        loop {
            if self.eat_any(&["const", "volatile", "&", "&&", "override", "final"]) {
                list.marks_method = true;
            } else if self.eat("->") {
                list.result = Some(self.type_name()?);
            } else if self.attributes(&mut Attributes::default())? {
            } else if matches!(self.peek(), "noexcept" | "throw")
                || self.peek().starts_with("__")
                || looks_like_macro(self.peek()) && matches!(self.peek_at(1), "(" | ";" | "")
            {
                // Such as glibc's `__THROW __nonnull ((1))`.
                self.position += 1;
                if self.peek() == "(" {
                    self.skip_tree()?;
                }
            } else {
                return Ok(());
            }
        }
    }
}
