//! `enum` and `enum class`.

use super::Parser;
use crate::header::error::{Problem, Result};
use crate::header::integer::Integer;
use crate::header::layout::Attributes;
use crate::header::lexer::is_word;
use crate::{Enum, Enumerator, Kind, Type};

impl Parser<'_> {
    pub(super) fn enumeration(&mut self) -> Result<Type> {
        self.expect("enum")?;
        let is_scoped = self.eat_any(&["class", "struct"]);
        let mut attributes = Attributes::default();
        self.attributes(&mut attributes)?;
        let name = if is_word(self.peek()) { Some(self.path()?) } else { None };
        let has_base = self.peek() == ":" && is_word(self.peek_at(1));
        if !has_base && !is_scoped && self.peek() != "{" {
            return Ok(self.mention_tag("enum", &name.ok_or_else(|| self.expected("a name or `{`"))?));
        }
        let spelling = name.as_ref().map(|name| self.open_tag("enum", name)).transpose()?;
        let stated = if has_base { Some(self.underlying_type()?) } else { is_scoped.then_some((4, true)) };
        let has_body = self.eat("{");
        let mut enumerators = Vec::new();
        if has_body {
            enumerators = self.inside(name.as_deref(), Self::enumerators)?;
            self.attributes(&mut attributes)?;
        }
        for enumerator in enumerators.iter().filter(|_| !is_scoped) {
            self.declare_constant(&enumerator.name, Integer::fitting(enumerator.value));
        }
        let (size, signed) = stated.unwrap_or_else(|| smallest_type(&enumerators, attributes.packed));
        let mut ty = Type::new(Kind::Enum(Enum { size, signed, enumerators }));
        if let (Some(name), Some(spelling)) = (name, spelling) {
            // Without a body it may be defined again, so it does not take the definition's spelling.
            ty = ty.alias(if has_body { &spelling } else { &name });
            self.close_tag(&name, &ty);
        }
        Ok(ty)
    }

    fn underlying_type(&mut self) -> Result<(u64, bool)> {
        self.expect(":")?;
        let base = self.nested(Self::specifiers)?;
        match *self.sized(&base.ty, &base.span)?.kind() {
            Kind::Integer { size, signed } | Kind::Char { size, signed } => Ok((size, signed)),
            Kind::Bool => Ok((1, false)),
            _ => Err(Problem::Invalid("an enum is based on an integer type").at(base.span)),
        }
    }

    fn enumerators(&mut self) -> Result<Vec<Enumerator>> {
        let mut enumerators = Vec::new();
        let mut value = 0;
        while self.peek() != "}" {
            let name = self.word()?;
            self.attributes(&mut Attributes::default())?;
            if self.eat("=") {
                value = self.constant()?.value;
            }
            self.declare_constant(&name, Integer::fitting(value));
            enumerators.push(Enumerator { name, value });
            value += 1;
            if !self.eat(",") {
                break;
            }
        }
        if self.eat("}") { Ok(enumerators) } else { Err(self.expected("`,` or `}`")) }
    }
}

/// The size and signedness that gcc and clang choose.
fn smallest_type(enumerators: &[Enumerator], packed: bool) -> (u64, bool) {
    let signed = enumerators.iter().any(|enumerator| enumerator.value < 0);
    let holds_all = |&size: &u64| {
        enumerators.iter().all(|e| Integer::fitting(e.value).cast(size, signed).value == e.value)
    };
    let sizes: &[u64] = if packed { &[1, 2, 4] } else { &[4] };
    (sizes.iter().copied().find(holds_all).unwrap_or(8), signed)
}
