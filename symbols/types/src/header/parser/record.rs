//! `struct`, `class` and `union`.

use super::Parser;
use super::specifiers::{Specifiers, looks_like_macro};
use crate::header::error::{Problem, Result};
use crate::header::layout::{Attributes, Base, DataMember, Definition};
use crate::header::lexer::is_word;
use crate::{Kind, Passing, Type};

const ACCESS_WORDS: [&str; 3] = ["public", "protected", "private"];

impl Parser<'_> {
    pub(super) fn record(&mut self) -> Result<Type> {
        let start = self.span();
        let pack = self.tokens.get(self.position).and_then(|token| token.pack);
        let keyword = self.take();
        let mut definition = Definition {
            is_union: keyword == "union",
            is_plain: keyword != "class",
            pack,
            ..Definition::default()
        };
        self.attributes(&mut definition.attributes)?;
        if keyword == "class" && looks_like_macro(self.peek()) && matches!(self.peek_at(2), "{" | ":") {
            self.position += usize::from(is_word(self.peek_at(1)) && self.peek_at(1) != "final");
        }
        let name = if is_word(self.peek()) { Some(self.qualified_name()?) } else { None };
        let body_at = usize::from(self.peek() == "final");
        if !matches!(self.peek_at(body_at), "{" | ":") {
            return Ok(self.mention_tag(&keyword, &name.ok_or_else(|| self.expected("a name or `{`"))?));
        }
        let head = self.span_from(&start);
        let spelling = name.as_ref().map(|name| self.open_tag(&keyword, name)).transpose()?;
        self.position += body_at;
        if self.eat(":") {
            self.bases(&mut definition)?;
        }
        self.inside(name.as_deref(), |this| this.body(name.as_deref().unwrap_or("{"), &mut definition))?;
        self.attributes(&mut definition.attributes)?;
        let record = definition.lay_out().map_err(|problem| problem.at(head))?;
        let ty = self.shallow(Type::new(Kind::Record(record)))?;
        let (Some(name), Some(spelling)) = (name, spelling) else { return Ok(ty) };
        let ty = ty.alias(&spelling);
        self.close_tag(&name, &ty);
        if definition.is_plain && definition.members.iter().all(|member| self.is_plain(&member.ty)) {
            self.scope.to_mut().plain_records.insert(spelling);
        }
        Ok(ty)
    }

    fn bases(&mut self, definition: &mut Definition) -> Result<()> {
        definition.is_plain = false;
        loop {
            self.eat_any(&ACCESS_WORDS);
            let start = self.span();
            if self.peek() == "virtual" {
                return Err(Problem::Unsupported("a virtual base class").at(start));
            }
            let name = self.qualified_name()?;
            let ty = self.known_type(&name).unwrap_or_else(|| Type::new(Kind::Incomplete(name)));
            let ty = self.sized(&ty, &self.span_from(&start))?;
            definition.bases.push(Base { is_plain: self.is_plain(&ty), ty });
            if !self.eat(",") {
                return Ok(());
            }
        }
    }

    fn body(&mut self, class: &str, definition: &mut Definition) -> Result<()> {
        let open = self.span();
        self.expect("{")?;
        while !self.eat("}") {
            if self.peek().is_empty() {
                return Err(Problem::Unclosed("`{`").at(open));
            }
            if self.peek_at(1) == ":" && self.eat_any(&ACCESS_WORDS) {
                self.position += 1;
                definition.is_plain = false;
            } else if !self.declaration_without_declarators()? && !self.special_method(class, definition)? {
                self.members(definition)?;
            }
        }
        Ok(())
    }

    /// Reads a constructor, destructor or conversion, which have no result type. Says whether one was here.
    fn special_method(&mut self, class: &str, definition: &mut Definition) -> Result<bool> {
        let start = self.position;
        let mut is_virtual = false;
        while matches!(self.peek(), "virtual" | "explicit" | "inline" | "constexpr") {
            is_virtual |= self.take() == "virtual";
        }
        let is_destructor = self.eat("~");
        let mut decides_passing = is_destructor;
        if self.peek() == class && self.peek_at(1) == "(" && self.peek_at(2) != "*" {
            self.position += 1;
            let list = self.parameter_list()?;
            let copies = list.parameters.first().is_some_and(|first| self.refers_to_open_class(&first.ty));
            if copies && list.parameters.len() > 1 {
                // It is a copy constructor only if the other parameters have defaults.
                definition.passing.get_or_insert(Passing::Unknown);
            }
            decides_passing |= copies && list.parameters.len() == 1;
        } else if self.peek() != "operator" || self.peek_at(1) == ";" {
            self.position = start;
            return Ok(false);
        }
        match (decides_passing, self.peek(), self.peek_at(1)) {
            (false, ..) | (_, "=", "default") => {}
            (_, "=", "delete") => drop(definition.passing.get_or_insert(Passing::Unknown)),
            _ => definition.passing = Some(Passing::ByReference),
        }
        definition.has_virtual_functions |= is_virtual;
        definition.is_plain = false;
        self.skip_declaration()?;
        Ok(true)
    }

    fn refers_to_open_class(&self, ty: &Type) -> bool {
        let Kind::Pointer(pointer) = ty.kind() else { return false };
        let Ok(pointee) = pointer.pointee() else { return false };
        let Kind::Incomplete(name) = pointee.kind() else { return false };
        pointer.is_reference
            && name.split_once(' ').map(|parts| parts.1) == self.enclosing.last().map(String::as_str)
    }

    /// Reads one declaration in a record's body.
    fn members(&mut self, definition: &mut Definition) -> Result<()> {
        let specifiers = self.specifiers()?;
        if self.eat(";") {
            match specifiers.ty.kind() {
                Kind::Record(_) if specifiers.ty.name().is_none() => {
                    let Specifiers { ty, attributes, .. } = specifiers;
                    definition.members.push(DataMember { name: None, ty, width: None, attributes });
                }
                // Probably a macro such as `PyObject_HEAD`, which hides members.
                Kind::Incomplete(name) if !name.contains(' ') => {
                    return Err(Problem::UnknownType(name.clone()).at(specifiers.span));
                }
                _ => {}
            }
            return Ok(());
        }
        loop {
            let declarator = self.declarator(&specifiers)?;
            if declarator.parameters.is_some() && !specifiers.is_typedef {
                if !matches!(self.peek(), ";" | "{" | "=") {
                    return Err(self.expected("`;`"));
                }
                definition.has_virtual_functions |= specifiers.is_virtual;
                definition.is_plain = false;
                return self.skip_declaration();
            } else if specifiers.is_typedef || specifiers.is_static {
                self.declare(&specifiers, declarator)?;
            } else {
                let ty = self.member_type(&declarator.ty, &specifiers)?;
                self.data_member(declarator.name, ty, declarator.attributes, definition)?;
            }
            if !self.eat(",") {
                return self.expect(";");
            }
        }
    }

    fn member_type(&self, ty: &Type, specifiers: &Specifiers) -> Result<Type> {
        if specifiers.has_unknown_macro {
            return Err(
                Problem::Invalid("this macro may hide members: define it").at(specifiers.span.clone())
            );
        }
        match ty.kind() {
            Kind::Array(array) if array.count.is_none() => {
                Ok(Type::array_of(self.sized(&array.element, &specifiers.span)?, None))
            }
            _ => self.sized(ty, &specifiers.span),
        }
    }

    /// Reads what may follow a data member's name: a width, attributes and an initial value.
    fn data_member(
        &mut self,
        name: Option<String>,
        ty: Type,
        mut attributes: Attributes,
        definition: &mut Definition,
    ) -> Result<()> {
        let width = if self.eat(":") { Some(self.bit_width(&ty)?) } else { None };
        if name.is_none() && width.is_none() {
            return Err(self.expected("a member's name"));
        }
        self.attributes(&mut attributes)?;
        if matches!(self.peek(), "=" | "{") {
            definition.is_plain = false;
            self.skip_until(&[",", ";"])?;
        }
        definition.members.push(DataMember { name, ty, width, attributes });
        Ok(())
    }

    fn bit_width(&mut self, ty: &Type) -> Result<u8> {
        let start = self.span();
        let width = self.constant()?.value;
        let is_integer =
            matches!(ty.kind(), Kind::Bool | Kind::Integer { .. } | Kind::Char { .. } | Kind::Enum(_));
        let fits = |&width: &u8| {
            is_integer && ty.size().is_some_and(|size| size <= 16 && u64::from(width) <= 8 * size)
        };
        let problem = Problem::Invalid("a bit-field is an integer, and no wider than its type");
        u8::try_from(width).ok().filter(fits).ok_or(problem.at(self.span_from(&start)))
    }
}
