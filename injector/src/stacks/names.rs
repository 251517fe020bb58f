//! Names the places on a stack, and introduces their functions to the trace.

use itt_trace::{FunctionKey, Sink};
use rustc_hash::FxHashMap;

use super::Place;

/// The name of the function, that of its module, and whether it is the program's own.
pub fn describe(place: Place) -> (String, &'static str, bool) {
    let nameless = |name: &'static str, in_program| (name.to_owned(), name, in_program);
    match place {
        Place::In(code, at) => (code.function_name(code.function_at(at)), &code.name, !code.is_system()),
        Place::Kernel => nameless("[kernel]", false),
        Place::Generated => nameless("[generated code]", true),
        Place::Unknown => nameless("[unknown]", false),
    }
}

#[derive(Default)]
pub struct Names {
    places: FxHashMap<Place, FunctionKey>,
    /// A function's clones and cold parts share its name, and so its key.
    functions: FxHashMap<(String, &'static str), FunctionKey>,
}

impl Names {
    pub fn key(&mut self, place: Place, sink: &mut impl Sink) -> FunctionKey {
        *self.places.entry(place).or_insert_with(|| {
            let (name, module, in_program) = describe(place);
            let next = FunctionKey(self.functions.len() as u32);
            *self.functions.entry((name, module)).or_insert_with_key(|(name, _)| {
                sink.function(next, name, module, in_program);
                next
            })
        })
    }
}
