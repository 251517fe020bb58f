//! Attributes. Those that change a layout are obeyed or refused; the rest are passed over.

use super::Parser;
use crate::header::error::{Problem, Result};
use crate::header::layout::Attributes;
use crate::{Array, Kind, Type};

/// What `aligned` means without a number.
const BIGGEST_ALIGNMENT: u64 = 16;
/// gcc's own limit.
const MAX_ALIGNMENT: u64 = 1 << 28;

impl Parser<'_> {
    /// Reads any attributes here into `found`, and says whether there were some.
    pub(super) fn attributes(&mut self, found: &mut Attributes) -> Result<bool> {
        let start = self.position;
        loop {
            if self.eat_any(&["__attribute__", "__attribute"]) {
                self.expect("(")?;
                self.expect("(")?;
                self.attribute_list(")", found)?;
            } else if self.peek() == "[" && self.peek_at(1) == "[" {
                self.position += 2;
                self.attribute_list("]", found)?;
            } else if self.eat_any(&["alignas", "_Alignas"]) {
                found.aligned = found.aligned.max(Some(self.nested(Self::alignment_argument)?));
            } else if self.eat_any(&["__declspec", "__asm__", "__asm", "asm"]) {
                self.skip_tree()?;
            } else if self.eat("__packed") {
                found.packed = true;
            } else {
                return Ok(self.position > start);
            }
        }
    }

    fn attribute_list(&mut self, close: &str, found: &mut Attributes) -> Result<()> {
        while !self.eat(close) {
            if self.eat(",") {
                continue;
            }
            let span = self.span();
            let name = self.path()?;
            match name.trim_start_matches("gnu::").trim_matches('_') {
                "packed" => found.packed = true,
                "aligned" if self.peek() != "(" => found.aligned = found.aligned.max(Some(BIGGEST_ALIGNMENT)),
                "aligned" => found.aligned = found.aligned.max(Some(self.nested(Self::alignment_argument)?)),
                "vector_size" => found.vector_size = Some(self.nested(Self::alignment_argument)?),
                "mode"
                | "ms_abi"
                | "ms_struct"
                | "regcall"
                | "vectorcall"
                | "swiftcall"
                | "no_unique_address"
                | "trivial_abi"
                | "clang::trivial_abi"
                | "ext_vector_type"
                | "scalar_storage_order" => {
                    return Err(Problem::Unsupported("this attribute").at(self.span_from(&span)));
                }
                _ if self.peek() == "(" => self.skip_tree()?,
                _ => {}
            }
        }
        self.expect(close)
    }

    fn alignment_argument(&mut self) -> Result<u64> {
        self.expect("(")?;
        let start = self.span();
        let value = if self.at_known_type() {
            let ty = self.type_name()?;
            self.sized(&ty, &self.span_from(&start))?.alignment().into()
        } else {
            self.constant()?.value
        };
        let span = self.span_from(&start);
        self.expect(")")?;
        let bytes = u64::try_from(value).ok().filter(|&n| n.is_power_of_two() && n <= MAX_ALIGNMENT);
        bytes.ok_or(Problem::Invalid("this must be a power of two, at most 2^28").at(span))
    }

    /// Applies `vector_size` to an element type.
    pub(super) fn vectorised(&self, element: Type, attributes: Attributes) -> Result<Type> {
        let Some(bytes) = attributes.vector_size else { return Ok(element) };
        let is_number = matches!(element.kind(), Kind::Integer { .. } | Kind::Char { .. } | Kind::Float(_));
        match element.size().and_then(|size| bytes.checked_div(size)).filter(|&count| is_number && count > 0)
        {
            Some(count) => Ok(Type::new(Kind::Array(Array { element, count: Some(count), is_vector: true }))),
            None => Err(Problem::Invalid("a vector holds one or more numbers").at(self.previous_span())),
        }
    }
}
