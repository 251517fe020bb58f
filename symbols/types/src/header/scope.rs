//! The names that pasted text has declared.

use std::collections::{HashMap, HashSet};

use super::integer::Integer;
use super::preprocessor::Macros;
use crate::{Kind, Type};

pub const TAG_KEYWORDS: [&str; 4] = ["struct", "class", "union", "enum"];

/// Every key is a qualified name, without a keyword.
#[derive(Clone, Default)]
pub struct Scope {
    pub typedefs: HashMap<String, Type>,
    pub tags: HashMap<String, Type>,
    pub constants: HashMap<String, Integer>,
    /// The names of record types that use no feature of C++.
    pub plain_records: HashSet<String>,
    pub macros: Macros,
}

impl Scope {
    /// Finds `Pixel` or `struct Pixel`, as C++ would.
    pub fn find_type(&self, name: &str) -> Option<&Type> {
        match name.split_once(' ') {
            Some((keyword, tag)) if TAG_KEYWORDS.contains(&keyword) => self.tags.get(tag),
            _ => self.typedefs.get(name).or_else(|| self.tags.get(name)),
        }
    }

    /// Follows a typedef that came before its struct's definition.
    pub fn resolve(&self, ty: &Type) -> Type {
        match ty.kind() {
            Kind::Incomplete(name) => self.find_type(name).unwrap_or(ty).clone(),
            _ => ty.clone(),
        }
    }
}
