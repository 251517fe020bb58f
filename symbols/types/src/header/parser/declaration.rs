//! Declarations outside records, and those that a record shares with them.

use super::Parser;
use super::declarator::Declarator;
use super::specifiers::Specifiers;
use crate::header::error::{Problem, Result};
use crate::header::lexer::is_word;
use crate::header::scope::Scope;
use crate::{Kind, Type};

impl Parser<'_> {
    /// Reads the whole text, and returns the scope with its names added.
    pub fn header(mut self) -> Result<Scope> {
        while !self.peek().is_empty() {
            self.declaration()?;
        }
        Ok(self.scope.into_owned())
    }

    fn declaration(&mut self) -> Result<()> {
        if self.peek() == "extern" && self.peek_at(1).starts_with('"') && self.peek_at(2) == "{" {
            self.position += 2;
            return self.block(None);
        }
        if self.eat("namespace") {
            let name = if is_word(self.peek()) { Some(self.path()?) } else { None };
            return self.block(name.as_deref());
        }
        if self.eat_any(&["__BEGIN_DECLS", "__END_DECLS"]) || self.declaration_without_declarators()? {
            return Ok(());
        }
        let specifiers = self.specifiers()?;
        while !matches!(self.peek(), ";" | "") {
            let declarator = self.declarator(&specifiers)?;
            if declarator.parameters.is_some() && !specifiers.is_typedef {
                return self.end_of_function();
            }
            self.declare(&specifiers, declarator)?;
            if !self.eat(",") {
                break;
            }
        }
        // The last `;` of a text is often left out.
        if self.peek().is_empty() { Ok(()) } else { self.expect(";") }
    }

    fn end_of_function(&mut self) -> Result<()> {
        match self.peek() {
            ";" | "{" | "," | "=" | "" => self.skip_declaration(),
            _ => Err(self.expected("`;`")),
        }
    }

    fn block(&mut self, namespace: Option<&str>) -> Result<()> {
        let open = self.span();
        self.expect("{")?;
        self.inside(namespace, |this| {
            while !this.eat("}") {
                if this.peek().is_empty() {
                    return Err(Problem::Unclosed("`{`").at(open));
                }
                this.declaration()?;
            }
            Ok(())
        })
    }

    /// Reads `using A = B;`, or passes over a declaration that adds no usable name. Says whether one was here.
    pub(super) fn declaration_without_declarators(&mut self) -> Result<bool> {
        match self.peek() {
            ";" => self.position += 1,
            "using" if self.peek_at(2) == "=" => {
                self.position += 1;
                let name = self.word()?;
                self.position += 1;
                let ty = self.type_name()?;
                self.declare_typedef(&name, &ty);
                self.expect(";")?;
            }
            "using" | "template" | "friend" | "static_assert" | "_Static_assert" => {
                self.skip_declaration()?
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Declares a typedef or an integer constant. Any other variable is passed over.
    pub(super) fn declare(&mut self, specifiers: &Specifiers, declarator: Declarator) -> Result<()> {
        let Some(name) = declarator.name else { return Err(self.expected("a name")) };
        if specifiers.is_typedef {
            if declarator.attributes.aligned.is_some_and(|bytes| bytes != declarator.ty.alignment()) {
                return Err(Problem::Unsupported("`aligned` on a typedef").at(declarator.name_span));
            }
            self.declare_typedef(&name, &declarator.ty);
        } else if self.eat("=") {
            let start = self.position;
            if let (true, &Kind::Integer { size, signed }) = (specifiers.is_constant, declarator.ty.kind())
                && let Ok(value) = self.constant()
                && matches!(self.peek(), "," | ";" | "")
            {
                self.declare_constant(&name, value.cast(size, signed));
            }
            self.position = start;
            self.skip_until(&[",", ";"])?;
        }
        Ok(())
    }

    fn declare_typedef(&mut self, name: &str, ty: &Type) {
        let full = self.qualify(name);
        let alias = self.scope.resolve(ty).alias(&full);
        let is_plain = self.is_plain(ty);
        let scope = self.scope.to_mut();
        if is_plain {
            scope.plain_records.insert(full.clone());
        }
        scope.typedefs.insert(full, alias);
    }

    /// Whether `ty` is known to use no feature of C++.
    pub(super) fn is_plain(&self, ty: &Type) -> bool {
        match ty.kind() {
            Kind::Record(_) => ty.name().is_some_and(|name| self.scope.plain_records.contains(name)),
            Kind::Array(array) => self.is_plain(&array.element),
            Kind::Pointer(pointer) => !pointer.is_reference,
            Kind::Incomplete(_) => false,
            _ => true,
        }
    }

    /// A mention of a tag without a body: `struct Pixel *p`, or `struct Pixel;`.
    pub(super) fn mention_tag(&mut self, keyword: &str, name: &str) -> Type {
        let is_forward_declaration = self.peek() == ";";
        let known = self.candidates(name).find_map(|full| self.scope.tags.get(&full).cloned());
        known.unwrap_or_else(|| {
            let full = if is_forward_declaration { self.qualify(name) } else { name.to_owned() };
            let ty = Type::new(Kind::Incomplete(format!("{keyword} {full}")));
            if is_forward_declaration {
                self.scope.to_mut().tags.insert(full, ty.clone());
            }
            ty
        })
    }

    /// Starts the definition of a tag, so that its body can point to it.
    pub(super) fn open_tag(&mut self, keyword: &str, name: &str) -> Result<String> {
        let full = self.qualify(name);
        let spelling = format!("{keyword} {full}");
        let earlier = self.scope.to_mut().tags.insert(full, Type::new(Kind::Incomplete(spelling.clone())));
        if earlier.is_some_and(|ty| ty.name() == Some(&spelling)) {
            return Err(Problem::Redefined(spelling).at(self.previous_span()));
        }
        Ok(spelling)
    }

    /// Declares a tag here, and also without its scopes if that name is free, as C would.
    pub(super) fn close_tag(&mut self, name: &str, ty: &Type) {
        let full = self.qualify(name);
        let tags = &mut self.scope.to_mut().tags;
        tags.insert(full, ty.clone());
        tags.entry(name.to_owned()).or_insert_with(|| ty.clone());
    }
}
