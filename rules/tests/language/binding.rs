//! How the parts of a rule are bound to a function.

use itt_rules::{BinaryOp, FunctionName, Ir, Moment, Scalar, Shape, Site, Width, Word};
use itt_types::{
    Declarations, Function, Global, Gone, Location, LookupError, NoDebugInfo, Place, Type, TypeSource,
};

use crate::expressions::rule;
use crate::machine::*;
use crate::{assert_mistake, bind, bind_at, plain, site};

/// Describes a clone of a method, in which `factor` is a constant and `unused` is gone.
struct OptimisedMethod;

fn declarations() -> Declarations<'static> {
    Declarations::parse("struct Canvas { long width, height; };", site().target, &NoDebugInfo).unwrap()
}

impl TypeSource for OptimisedMethod {
    fn function(&self) -> Result<Option<Function>, LookupError> {
        let mut function =
            declarations().signature("void f(Canvas *this, int factor, int unused, int last)").unwrap();
        function.parameters[1].location = Location::whole(Place::Constant(3), 4);
        function.parameters[2].location = Location::Gone(Gone::OptimisedAway);
        function.parameters[3].location = Location::whole(Place::General(RSI), 4);
        Ok(Some(function))
    }

    fn global(&self, name: &str) -> Result<Option<Global>, LookupError> {
        Ok((name == "app::screen")
            .then(|| Global { ty: declarations().type_name("Canvas").unwrap(), address: 0x40 }))
    }

    fn type_named(&self, name: &str) -> Result<Option<Type>, LookupError> {
        declarations().type_named(name)
    }
}

#[test]
fn debug_information_decides_where_values_lie() {
    let site = Site { debug_info: &OptimisedMethod, ..site() };
    let entry = (Machine::default().register(RDI, 0x100).register(RSI, 9))
        .words(0x100, &[640, 480])
        .words(LOAD_BIAS + 0x40, &[1920, 1080]);
    let list = "['factor', 'last', 'renamed', 'this->width', 'height', 'app::screen.height']";
    let bound = bind_at(&rule("void f(void *self, int a, int b, int renamed)", list), site).unwrap();
    assert_eq!(entry.call(&bound, Machine::default()), ["[3, 9, 9, 640, 480, 1080]"]);
    assert_mistake(bind_at(&rule("", "unused"), site), "unused", "optimised it away");
}

#[test]
fn a_signature_says_nothing_about_a_clone() {
    let clone = Site { name: FunctionName { symbol: "f.constprop.0", ..plain("f") }, ..site() };
    assert_mistake(
        bind_at(&rule("void f(int n)", "n"), clone),
        "n",
        "need not follow the calling convention",
    );
    assert_mistake(bind(&rule("", "n")), "n", "no debug information");
}

#[test]
fn a_field_is_one_load() {
    let bound = bind(&rule("void f(struct Node *n)", "n->at.y")).unwrap();
    let address = Ir::Binary(BinaryOp::Add, Ir::General(RDI).into(), Ir::Constant(12).into());
    let value = Ir::Load(Width { size: 4, signed: true }, address.into());
    assert_eq!(bound.captures[0].shape, Shape::Scalar { scalar: Scalar::S32, value });
    assert_eq!(bound.captures[0].description, "s32");
}

#[test]
fn written_names_lie_over_an_enum() {
    let capture = "{ value = 'mode', names = { 5 = 'Additive' }, otherwise = 'Unknown' }";
    let capture = bind(&rule("void f(enum Mode mode)", capture)).unwrap().captures.remove(0);
    let names = capture.names.unwrap();
    assert_eq!([0, 5, u64::MAX].map(|value| names.by_value[&value].as_str()), ["OFF", "Additive", "DOWN"]);
    assert_eq!(names.otherwise.as_deref(), Some("Unknown"));
    assert_eq!(capture.description, "s32 (enum Mode)");
}

#[test]
fn begin_and_end_share_out_a_rule() {
    let text = "[task]\nbegin = 'f'\nend = 'g'\nid = 'job'\nend_id = 'done'\nwhen = 'retval == 0'
        signature = ['void f(long job, int size)', 'int g(int worker, long done)']
        capture = { size = 'size', worker = { value = 'worker', at = 'exit' } }";
    let begin = bind(text).unwrap();
    assert_eq!(begin.id, Some(Word { at: Moment::Entry, value: Ir::General(RDI) }));
    assert_eq!((begin.when, begin.captures.len(), begin.captures[0].key.as_str()), (None, 1, "size"));

    let end = bind_at(text, Site { name: plain("g"), is_end: true, ..site() }).unwrap();
    assert_eq!(end.id, Some(Word { at: Moment::Exit, value: Ir::Saved(0) }));
    assert_eq!(end.saved, [Ir::General(RSI), Ir::General(RDI)]);
    assert_eq!((end.when.unwrap().at, end.captures[0].key.as_str()), (Moment::Exit, "worker"));
}

#[test]
fn an_instant_is_read_at_one_moment() {
    let moments = |kind| {
        let text = format!(
            "[{kind}]\nfunction = 'f'\nwhen = 'retval'\ncapture = {{ a = 1, b = {{ value = 1, at = 'entry' }} }}"
        );
        bind(&text).unwrap().captures.iter().map(|capture| capture.at).collect::<Vec<_>>()
    };
    assert_eq!(moments("marker"), [Moment::Exit, Moment::Entry]);
    assert_eq!(moments("task"), [Moment::Entry, Moment::Entry]);
}

#[test]
fn counters_and_histograms_take_numbers() {
    let entry = Machine::default().register(RDI, 2).register(RSI, 0x100).words(0x100, &[5, 6, 7]);
    let run = |text: &str| entry.call(&bind(text).unwrap(), Machine::default());
    let histogram = "[histogram]\nfunction = 'f'\nsignature = 'void f(size_t n, uint64_t *xs)'\nx = 'xs'\n";
    assert_eq!(run(&format!("{histogram}y = 'xs + 1'\ncount = 'n'")), ["[5, 6]", "[6, 7]"]);
    assert_eq!(run("[counter]\nfunction = 'f'\nadd = -1"), ["-1"]);
    assert_mistake(bind(histogram), "xs", "only with a `count`");
}

#[test]
fn every_mistake_of_a_rule_comes_at_once() {
    let mistakes = bind("[task]\nfunction = 'f'\nwhen = 'a'\nid = 'b'\ncapture.c = 'c'").unwrap_err();
    assert_eq!(mistakes.as_slice().iter().flat_map(|m| m.underlined()).collect::<Vec<_>>(), ["a", "b", "c"]);
}
