//! Generates `schema.json`, with which editors complete and check rules files.

use std::borrow::Cow;
use std::path::Path;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use super::*;
use crate::model::Keyword;
use crate::select::{FunctionPattern, ModulePattern};
use crate::{
    Action, Buckets, CaptureType, CaptureValue, Expression, MarkerScope, MetadataScope, Moment, NameTemplate,
    Pairing, Text,
};

macro_rules! schemas {
    ($($(<$parameter:ident>)? for $($type:ty),+ => |$generator:pat_param| $schema:expr;)+) => {
        $(schemas!(@each [$($parameter)?] |$generator| $schema; $($type),+);)+
    };
    (@each $parameters:tt |$generator:pat_param| $schema:expr; $($type:ty),+) => {
        $(schemas!(@one $parameters |$generator| $schema; $type);)+
    };
    (@one [$($parameter:ident)?] |$generator:pat_param| $schema:expr; $type:ty) => {
        impl$(<$parameter: JsonSchema>)? JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    };
}

schemas! {
    <T> for Field<T>, Located<T> => |generator| generator.subschema_for::<T>();
    <T> for OneOrMany<T> => |generator| {
        json_schema!({ "anyOf": [generator.subschema_for::<T>(), generator.subschema_for::<Vec<T>>()] })
    };
    for Text, Label, FunctionPattern, ModulePattern, NameTemplate => |_| json_schema!({ "type": "string" });
    for Expression => |_| json_schema!({ "type": ["string", "number", "boolean"] });
    for TimeSpan => |_| json_schema!({ "type": "string", "examples": ["50us", "1.5ms"] });
    for FrameTime => |_| json_schema!({ "type": "string", "examples": ["16.6ms", "60fps"] });
    for BuildId => |_| json_schema!({ "type": "string", "pattern": "^([0-9a-fA-F]{2})+$" });
    for NameTable => |_| json_schema!({ "type": "object", "additionalProperties": { "type": "string" } });
    for Buckets => |_| json_schema!({ "anyOf": [{ "const": "log2" }, { "type": "number", "exclusiveMinimum": 0 }] });
    for CaptureValue => |generator| generator.subschema_for::<OneOrMany<Expression>>();
    for Captures => |generator| {
        let forms = [generator.subschema_for::<CaptureValue>(), generator.subschema_for::<Capture>()];
        json_schema!({ "type": "object", "additionalProperties": { "anyOf": forms } })
    };
    for CaptureType, MarkerScope, MetadataScope, Moment, Pairing => |_| words::<Self>();
    for RawAction => |_| words::<Action>();
}

fn words<K: Keyword>() -> Schema {
    json_schema!({ "enum": K::WORDS.iter().map(|(word, _)| word).collect::<Vec<_>>() })
}

#[test]
fn the_committed_schema_is_current() {
    let mut schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<File>();
    schema.insert("title".into(), "itt-inject rules".into());
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("schema.json");
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(&path, serde_json::to_string_pretty(&schema).unwrap() + "\n").unwrap();
    }
    let committed: serde_json::Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    assert!(committed == schema.to_value(), "run `UPDATE_SCHEMA=1 cargo test -p itt-rules schema`");
}
