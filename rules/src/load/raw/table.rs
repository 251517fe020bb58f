//! Reads TOML tables into structs.

use super::{FromToml, OneOrMany, Value};
use crate::source::Span;
use crate::{Diagnostic, Diagnostics};

/// A key that may be absent, or present with a value that was refused.
pub struct Field<T> {
    /// Where the key stands, if it is present.
    pub key: Option<Span>,
    pub value: Option<T>,
}

impl<T> Default for Field<T> {
    fn default() -> Self {
        Field { key: None, value: None }
    }
}

impl<T> Field<T> {
    pub fn is_present(&self) -> bool {
        self.key.is_some()
    }
}

impl<T> Field<OneOrMany<T>> {
    pub fn items(&self) -> &[T] {
        self.value.as_ref().map_or(&[], |list| &list.0)
    }
}

/// A value and where it starts.
pub struct Located<T> {
    pub span: Span,
    pub value: T,
}

impl<T: FromToml> FromToml for Located<T> {
    fn from_toml(value: &Value, mistakes: &mut Diagnostics) -> Result<Self, Diagnostic> {
        Ok(Located { span: value.span.clone(), value: T::from_toml(value, mistakes)? })
    }
}

pub trait Table: Default {
    fn keys() -> Vec<&'static str>;

    /// Returns whether the table has such a key.
    fn set(&mut self, key: &crate::Text, value: &Value, mistakes: &mut Diagnostics) -> bool;
}

pub fn read_table<T: Table>(value: &Value, mistakes: &mut Diagnostics) -> Result<T, Diagnostic> {
    let mut table = T::default();
    for (key, value) in value.entries()? {
        if !table.set(&key, &value, mistakes) {
            mistakes.push(unknown_key(key.as_str(), &key.span, &T::keys()));
        }
    }
    Ok(table)
}

fn unknown_key(key: &str, span: &Span, keys: &[&str]) -> Diagnostic {
    let mistake = Diagnostic::new(span, format!("unknown key `{key}`"));
    match key {
        "resolver" => Diagnostic::new(span, "`[[resolver]]` rules are not supported"),
        "include" | "types" | "paused" => {
            mistake.with_help(format!("`{key}` belongs at the top of the file, before the first rule"))
        }
        _ => mistake.with_choices(key, keys),
    }
}

/// Declares a table once for both the reader and the JSON Schema. Doc comments become what editors show.
/// Keys that several tables share come in through `with`.
macro_rules! table {
    (
        $(#[$doc:meta])*
        $name:ident $(with $($group:ident: $group_type:ty),+)? {
            $($(#[$field_doc:meta])* $field:ident: $type:ty,)*
        }
    ) => {
        $(#[$doc])*
        #[derive(Default)]
        #[cfg_attr(test, derive(schemars::JsonSchema), schemars(default, deny_unknown_fields))]
        pub struct $name {
            $($(#[$field_doc])* pub $field: Field<$type>,)*
            $($(#[cfg_attr(test, schemars(flatten))] pub $group: $group_type,)+)?
        }

        impl Table for $name {
            fn keys() -> Vec<&'static str> {
                let own = vec![$(stringify!($field).trim_start_matches("r#")),*];
                [own, $($(<$group_type>::keys()),+)?].concat()
            }

            fn set(&mut self, key: &Text, value: &Value, mistakes: &mut Diagnostics) -> bool {
                $(if key.as_str() == stringify!($field).trim_start_matches("r#") {
                    let read = FromToml::from_toml(value, mistakes);
                    self.$field = Field { key: Some(key.span.clone()), value: mistakes.keep(read) };
                    return true;
                })*
                false $($(|| self.$group.set(key, value, mistakes))+)?
            }
        }

        impl FromToml for $name {
            fn from_toml(value: &Value, mistakes: &mut Diagnostics) -> Result<Self, Diagnostic> {
                read_table(value, mistakes)
            }
        }
    };
}

pub(super) use table;
