//! Which functions and modules a selector matches.

use itt_rules::{FunctionName, Offset, RuleKind, Selector};

use crate::{load, plain};

const STRING: &str = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >";

fn selector(keys: &str) -> Selector {
    match load(&format!("[marker]\n{keys}"))
        .unwrap_or_else(|mistakes| panic!("{mistakes}"))
        .rules
        .remove(0)
        .kind
    {
        RuleKind::Marker { function, .. } => function,
        _ => unreachable!(),
    }
}

fn matches(pattern: &str, qualified: &str, parameters: Option<&str>) -> bool {
    let function = FunctionName { symbol: "_Zmangled", qualified, parameters };
    selector(&format!("function = '{pattern}'")).matches(&function).is_some()
}

#[test]
fn a_name_matches_the_whole_qualified_name() {
    for (pattern, qualified, expected) in [
        ("peek", "Lexer::peek", false),
        ("*::peek", "a::Lexer<int>::peek<char>", true),
        ("*::peek", "Lexer::peek_all", false),
        ("::main", "main", true),
        ("gl[A-Z]*", "glClear", true),
        ("gl[^A-Z]**", "glClear", false),
        ("step?", "step2", true),
        ("max", "max<int>", true),
        ("max<int>", "max<long>", false),
        ("max<unsigned>", "max<unsigned int>", true),
        ("max<char *>", "max<char16_t>", false),
        ("max<const char*>", "max<char const*>", true),
        ("max<*>", "max<std::pair<int, int> >", true),
        ("Box<int>::get", "Box<int>::get<long>", true),
        ("std::vector<int>::size", "std::vector<int, std::allocator<int> >::size", true),
        ("std::string::append", &format!("{STRING}::append"), true),
        ("app::name", "app::name[abi:cxx11]", true),
        ("app::help", "app::(anonymous namespace)::help", true),
        ("(anonymous namespace)::help", "(anonymous namespace)::help", true),
        ("(anonymous namespace)::help", "help", false),
        ("Foo::~Foo", "Foo<int>::~Foo", true),
        ("V::operator*", "V::operator*", true),
        ("V::operator*", "V::operator*=", false),
        ("V::operator?*", "V::operator+=", true),
        ("*operator*", "V::operator+=", true),
        ("*::operator[]", "V::operator[]", true),
        ("V::operator ()", "V::operator()", true),
        ("operator<<", "operator<< <int>", true),
        ("operator<", "operator<< <int>", false),
        ("operator new[]", "operator new[]", true),
        ("V::operator char*", "V::operator char16_t", false),
        ("alloc::vec::Vec::push", "alloc::vec::Vec<T,A>::push", true),
        ("alloc::vec::Vec::push", "<alloc::vec::Vec<fn() -> u8>>::push", true),
        ("app::max", "app::max::<[u8; 4]>", true),
        ("app::Parser::next", "<app::Parser as core::iter::Iterator>::next", true),
        ("<app::P as app::Run>::go", "<app::P as app::Run>::go", true),
        ("<app::P as app::Run>::go", "<app::P as app::Walk>::go", false),
        ("app::*", "<app::P as core::fmt::Debug>::fmt", true),
        ("app::main::{{closure}}", "app::main::{{closure}}", true),
    ] {
        assert_eq!(matches(pattern, qualified, None), expected, "{pattern} on {qualified}");
    }
}

#[test]
fn parameters_pick_an_overload() {
    let set = format!("(char const*, {STRING} const&)");
    for (written, actual, expected) in [
        ("", "(int)", true),
        ("(char const*, std::string const&)", &set, true),
        (" (const char *name,const std::string & value)", &set, true),
        ("(char const*, int const&)", &set, false),
        ("(char*)", "(char const*)", false),
        ("(char*)", "(char**)", false),
        ("(const size_t n, long int, char *const argv[])", "(unsigned long, long, char* const*)", true),
        ("(void (*)(const struct A *))", "(void (*)(A const*))", true),
        (
            "(std::map<int, int> &&)",
            "(std::map<int, int, std::less<int>, std::allocator<std::pair<int const, int> > >&&)",
            true,
        ),
        ("(void)", "() const", true),
        ("() const", "()", false),
        ("()", "(int)", false),
    ] {
        assert_eq!(
            matches(&format!("C::Set{written}"), "C::Set", Some(actual)),
            expected,
            "{written} on {actual}"
        );
    }
    assert!(matches("F::operator()(int)", "F::operator()", Some("(int)")));
}

#[test]
fn symbols_match_exactly_and_exclusions_win() {
    let selector = selector("function = ['scale.constprop.0', 'sc*', '_ZN3app*', '*Set*']\nexclude = 'scan'");
    let function = |symbol, qualified| FunctionName { symbol, qualified, parameters: None };
    assert_eq!(selector.matches(&function("scale.constprop.0", "scale")), Some(0));
    assert_eq!(selector.matches(&function("scale.constprop.1", "scale")), Some(1));
    assert_eq!(selector.matches(&function("_ZN3app1fEv", "app::f")), Some(2));
    assert_eq!(selector.matches(&function("_Z1f3Set", "f")), None);
    assert_eq!(selector.matches(&plain("scan")), None);
    assert_eq!(
        selector.matching_patterns(&function("scale.constprop.0", "scale")).collect::<Vec<_>>(),
        [0, 1]
    );
}

#[test]
fn hints_are_only_what_mangling_keeps() {
    for (pattern, hint) in [
        ("sqlite3_*", Some("sqlite3_")),
        ("app::Canvas<Pixel>::draw(Brush)", Some("draw")),
        ("Canvas::operator new", Some("Canvas")),
        ("gl[A-Z]*", Some("gl")),
        ("std::string::~basic_string", None),
        ("*alloc*", None),
        ("*", None),
    ] {
        assert_eq!(selector(&format!("function = '{pattern}'")).literal_hints(), hint.map(|hint| vec![hint]));
    }
}

#[test]
fn modules_match_by_file_name_or_soname() {
    for (module, file_name, soname, expected) in [
        ("libfoo", "libfoo.so.1.2", None, true),
        ("libfoo.so.1", "libfoo.so.1.2", None, true),
        ("libfoo.so.1", "libfoo.so.12", None, false),
        ("libfoo", "libfoobar.so", None, false),
        ("libc", "libc-2.31.so", Some("libc.so.6"), true),
        ("libSDL?", "libSDL2.so", None, true),
        ("python3", "python3.11", None, false),
    ] {
        let selector = selector(&format!("function = 'f'\nmodule = '{module}'"));
        assert_eq!(selector.matches_module(file_name, soname), expected, "{module} on {file_name}");
    }
    let by_offset = selector("offset = 0x1a40\nmodule = 'zstd'\nbuild_id = '0aFF'");
    assert_eq!(by_offset.offset(), Some(&Offset { address: 0x1a40, build_id: vec![0x0a, 0xff] }));
}
