//! A rule's `signature`: one function declaration.

use std::ops::Range;

use super::Parser;
use super::declarator::ParameterList;
use crate::header::error::{Problem, Result};
use crate::{Function, Kind, Parameter, Prototype, Type, Value};

struct Signature {
    /// With any scopes that were written.
    name: String,
    name_span: Range<usize>,
    result: Type,
    list: ParameterList,
    is_static: bool,
}

impl Parser<'_> {
    /// The whole text as a function, with its values placed.
    pub fn signature(mut self) -> Result<Function> {
        let signature = match self.constructor_name() {
            Some(name) => self.constructor(name)?,
            None => self.ordinary_function()?,
        };
        if self.eat("=") {
            self.skip_tree()?;
        }
        // A definition's first line may come with its brace.
        self.eat_any(&[";", "{"]);
        self.expect_end()?;

        let mut parameters =
            Vec::from_iter(self.this_type(&signature)?.map(|ty| (Some("this".to_owned()), ty)));
        for parameter in &signature.list.parameters {
            parameters.push((parameter.name.clone(), self.sized(&parameter.ty, &parameter.type_span)?));
        }
        let prototype = Prototype {
            result: signature.result,
            parameters: parameters.iter().map(|(_, ty)| ty.clone()).collect(),
            variadic: signature.list.variadic,
        };
        let placement = self.target.convention.place(&prototype);
        let placed = parameters.into_iter().zip(placement.parameters);
        Ok(Function {
            name: signature.name.rsplit("::").next().unwrap_or_default().to_owned(),
            parameters: placed.map(|((name, ty), location)| Parameter { name, ty, location }).collect(),
            result: Value { ty: prototype.result, location: placement.result },
            variadic: prototype.variadic,
        })
    }

    fn ordinary_function(&mut self) -> Result<Signature> {
        let specifiers = self.specifiers()?;
        let declarator = self.declarator(&specifiers)?;
        let (Some(mut list), Kind::Function(prototype)) = (declarator.parameters, declarator.ty.kind())
        else {
            let problem = Problem::Invalid("a signature declares a function, such as `int draw(float x)`");
            return Err(problem.at(self.span_from(&specifiers.span)));
        };
        list.marks_method |= specifiers.is_virtual;
        let result = match prototype.result.kind() {
            Kind::Void => prototype.result.clone(),
            _ => self.sized(&prototype.result, &specifiers.span)?,
        };
        let name = declarator.name.unwrap_or_default();
        Ok(Signature { name, name_span: declarator.name_span, result, list, is_static: specifiers.is_static })
    }

    /// Takes `Class::Class` or `Class::~Class`, if the text starts so.
    fn constructor_name(&mut self) -> Option<String> {
        let mut name = self.path().unwrap_or_default();
        if self.peek() == "::" && self.peek_at(1) == "~" {
            name += &(self.take() + &self.take() + &self.take());
        }
        let mut parts = name.rsplit("::");
        if self.peek() == "(" && parts.next().map(|last| last.trim_start_matches('~')) == parts.next() {
            return Some(name);
        }
        self.position = 0;
        None
    }

    fn constructor(&mut self, name: String) -> Result<Signature> {
        let name_span = self.span_from(&(0..0));
        let list = ParameterList { marks_method: true, ..self.parameter_list()? };
        Ok(Signature { name, name_span, result: Type::void(), list, is_static: false })
    }

    /// The type of the hidden `this`, unless there is none or the text lists it.
    fn this_type(&self, signature: &Signature) -> Result<Option<Type>> {
        let Signature { name, name_span, list, is_static, .. } = signature;
        if *is_static || list.parameters.first().is_some_and(|first| first.name.as_deref() == Some("this")) {
            return Ok(None);
        }
        let Some((class, _)) = name.rsplit_once("::") else {
            return Ok(list.marks_method.then(|| Type::pointer_to(Type::void())));
        };
        let known = self.known_type(class);
        let is_declared = known.is_some();
        let ty = known.unwrap_or_else(|| Type::new(Kind::Incomplete(class.to_owned())));
        if list.marks_method
            || is_declared
            || matches!(self.definition(&ty, name_span)?.kind(), Kind::Record(_))
        {
            return Ok(Some(Type::pointer_to(ty)));
        }
        Err(Problem::ClassOrNamespace(class.to_owned()).at(name_span.clone()))
    }
}
