//! Spells types as C does.

use std::fmt;

use super::{Kind, Pointer, Type};

/// How many parts of a type are spelled. Damaged debug information can hold a pointer to itself.
const MAX_PARTS: usize = 256;

impl Type {
    /// The declaration of `name` with this type: `int (*name)[4]`.
    pub fn declare(&self, name: &str) -> String {
        self.spell(name.to_owned(), &mut { MAX_PARTS })
    }

    fn spell(&self, declarator: String, budget: &mut usize) -> String {
        let Some(left) = budget.checked_sub(1) else { return join("?", &declarator) };
        *budget = left;
        if let Some(name) = self.name() {
            return join(name, &declarator);
        }
        match self.kind() {
            Kind::Pointer(pointer) => {
                let declarator = format!("{}{declarator}", if pointer.is_reference { '&' } else { '*' });
                match pointer.pointee() {
                    Ok(pointee) => pointee.spell(declarator, budget),
                    Err(_) => join("?", &declarator),
                }
            }
            Kind::Array(array) => {
                let count = array.count.map(|count| count.to_string()).unwrap_or_default();
                array.element.spell(format!("{}[{count}]", bind_tightly(declarator)), budget)
            }
            Kind::Function(prototype) => {
                let parameters = prototype.parameters.iter().map(|ty| ty.spell(String::new(), budget));
                let list = parameter_list(parameters, prototype.variadic);
                prototype.result.spell(format!("{}({list})", bind_tightly(declarator)), budget)
            }
            Kind::Void => join("void", &declarator),
            Kind::Bool => join("bool", &declarator),
            Kind::Integer { size, signed } | Kind::Char { size, signed } => {
                let sign = if *signed { "" } else { "u" };
                join(&format!("{sign}int{}_t", size.saturating_mul(8)), &declarator)
            }
            Kind::Float(format) => join(&format!("_Float{}", 8 * format.size()), &declarator),
            Kind::Complex(format) => join(&format!("_Complex _Float{}", 8 * format.size()), &declarator),
            Kind::Enum(_) => join("enum {...}", &declarator),
            Kind::Record(_) => join("struct {...}", &declarator),
            Kind::Incomplete(name) => join(name, &declarator),
            Kind::Opaque { size } => join(&format!("<{size} bytes>"), &declarator),
        }
    }
}

pub(crate) fn parameter_list(parameters: impl Iterator<Item = String>, variadic: bool) -> String {
    let parts: Vec<_> = parameters.chain(variadic.then(|| "...".to_owned())).collect();
    if parts.is_empty() { "void".to_owned() } else { parts.join(", ") }
}

fn join(base: &str, declarator: &str) -> String {
    let space = if declarator.is_empty() || declarator.starts_with('[') { "" } else { " " };
    format!("{base}{space}{declarator}")
}

fn bind_tightly(declarator: String) -> String {
    if declarator.starts_with(['*', '&']) { format!("({declarator})") } else { declarator }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.declare(""))
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Type({self})")
    }
}

impl fmt::Debug for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pointer").field("is_reference", &self.is_reference).finish_non_exhaustive()
    }
}
