//! Declarations as people paste them.

use std::process::Command;

use itt_types::{
    CxxLibrary, Declarations, Gone, Kind, Location, NoDebugInfo, ParseError, Place, Problem, Target,
    TypeSource,
};

const HEADER: &str = include_str!("pasted.h");

fn parse(text: &str) -> Result<Declarations<'static>, ParseError> {
    Declarations::parse(text, Target::default(), &NoDebugInfo)
}

#[test]
fn layouts_and_constants_match_the_compilers() {
    let declarations = parse(HEADER).unwrap();
    let mut checks = String::from("#include <string>\n#include <string_view>\n");
    checks += HEADER;
    let names = "Node Bits Packed Pushed Aligned Flexible Table Flags Small Wide geo::Point Derived Virtual Reuses Label";
    for name in names.split(' ') {
        let ty = declarations.type_name(name).unwrap();
        let mut facts = vec![format!("sizeof({name}) == {}", ty.size().unwrap())];
        facts.push(format!("alignof({name}) == {}", ty.alignment()));
        match ty.kind() {
            Kind::Record(record) => {
                let members = record.members().into_iter().filter(|m| m.bits.is_none() && m.name != "_vptr");
                facts.extend(
                    members.map(|m| format!("__builtin_offsetof({name}, {}) == {}", m.name, m.offset)),
                );
            }
            Kind::Enum(e) => {
                facts.extend(e.enumerators.iter().map(|e| format!("(long){name}::{} == {}", e.name, e.value)))
            }
            _ => panic!("{name} is a {ty}"),
        }
        checks.extend(facts.iter().map(|fact| format!("static_assert({fact});\n")));
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("checks.cpp");
    std::fs::write(&path, checks).unwrap();
    for compiler in ["g++", "clang++"] {
        let output =
            Command::new(compiler).args(["-std=c++17", "-w", "-fsyntax-only"]).arg(&path).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn signatures_read_as_c_spells_them() {
    let declarations = parse(HEADER).unwrap();
    for (pasted, shown) in [
        ("SQLITE_API int sqlite3_step(sqlite3_stmt*);", "int sqlite3_step(sqlite3_stmt *)"),
        ("GLAPI void APIENTRY glClear (uint32_t mask);", "void glClear(uint32_t mask)"),
        ("extern void *malloc (size_t __size) __THROW __attr_alloc ((1));", "void *malloc(size_t __size)"),
        ("int printf(const char *restrict format, ...)", "int printf(char *format, ...)"),
        ("void (*signal(int n, void handler(int)))(int)", "void (*signal(int n, void (*handler)(int)))(int)"),
        (
            "FILE *open(int n, float m[n][4], va_list a) {",
            "FILE *open(int n, float (*m)[4], __va_list_tag *a)",
        ),
        (
            "auto f(const std::vector<int> &v, bool b = g(1, 2)) -> long",
            "long f(std::vector<int> &v, bool b)",
        ),
        ("int Config::Find(const char *name) const", "int Find(Config *this, char *name)"),
        ("Config::~Config()", "void ~Config(Config *this)"),
        ("static int Config::Make()", "int Make(void)"),
        ("int Virtual::get(int i)", "int get(struct Virtual *this, int i)"),
    ] {
        assert_eq!(declarations.signature(pasted).unwrap().to_string(), shown);
    }
}

#[test]
fn forward_references_and_later_texts() {
    let mut declarations = parse("typedef struct Late Late;").unwrap();
    declarations.add("\u{feff}struct Late {\r\n long a, b; }").unwrap();
    let pointer = declarations.type_name("const Late *").unwrap();
    let Kind::Pointer(pointer) = pointer.kind() else { panic!() };
    assert_eq!(declarations.complete(&pointer.pointee().unwrap()).unwrap().size(), Some(16));
    assert!(["Late", "unsigned", "uint8_t", "struct"].iter().all(|word| declarations.is_type_name(word)));
    assert!(!declarations.is_type_name("width"));
}

#[test]
fn strings_follow_the_library() {
    for (cxx_library, pointer_offset) in [(CxxLibrary::Gnu, 0), (CxxLibrary::Llvm, 16)] {
        let declarations =
            Declarations::parse("", Target { cxx_library, ..Target::default() }, &NoDebugInfo).unwrap();
        let function = declarations.signature("std::string join(std::string a)").unwrap();
        assert_eq!(function.parameters[0].location, Location::Indirect(Place::General(4)));
        assert_eq!(function.result.ty.text().unwrap().pointer_offset, pointer_offset);
    }
}

#[test]
fn a_place_that_depends_on_the_compiler_is_gone() {
    let function = parse("").unwrap().signature("void f(__m256 wide, int n, float x)").unwrap();
    let locations: Vec<_> = function.parameters.into_iter().map(|parameter| parameter.location).collect();
    let gone = Location::Gone(Gone::UnknownLayout);
    assert_eq!(locations, [gone.clone(), Location::whole(Place::General(5), 4), gone]);
}

#[test]
fn mistakes_point_at_their_cause() {
    for (text, underlined, message) in [
        ("struct A { Foo x; };", "Foo", "the layout of `Foo` is not known"),
        ("struct A { int x int y; };", "int", "expected `;`, found `int`"),
        ("struct A { char c[LENGTH]; };", "LENGTH", "not a known constant"),
        ("struct A { PyObject_HEAD int x; };", "PyObject_HEAD", "is not known"),
        ("struct A { OBJECT_HEAD int x; };", "OBJECT_HEAD int", "may hide members"),
        ("struct A { int x : 33; };", "33", "no wider than its type"),
        ("struct A { int x;", "{", "never closed"),
        ("struct A {}; struct A {};", "A", "defined twice"),
        ("struct A { struct A inner; };", "struct A", "is not known"),
        ("enum { A = 1 / 0 };", "/ 0", "divides by zero"),
        ("#ifdef DEBUG\nint x;\n#endif", "#ifdef DEBUG", "how the program was built"),
        ("/* é", "/*", "never closed"),
    ] {
        let error = parse(text).err().unwrap_or_else(|| panic!("{text} was accepted"));
        assert!(error.to_string().contains(message), "{text}: {error}");
        assert_eq!(&text[error.span], underlined);
    }
    let error = parse("").unwrap().signature("void Config::Set(int n)").unwrap_err();
    assert_eq!(error.problem, Problem::ClassOrNamespace("Config".to_owned()));
}

#[test]
fn limits_hold() {
    let chain: String = (1..999).map(|n| format!("struct S{n} {{ struct S{} s; }};", n - 1)).collect();
    let doubling: String = (1..40).map(|n| format!("#define M{n} M{0} M{0}\n", n - 1)).collect();
    for (text, problem) in [
        (" ".repeat(2 << 20), Problem::TooLong),
        (format!("{doubling}M39"), Problem::TooLong),
        (format!("struct S0 {{ int n; }}; {chain}"), Problem::TooDeep),
        (format!("enum {{ A = {}", "(-".repeat(99_999)), Problem::TooDeep),
        (format!("int {}x;", "*".repeat(99_999)), Problem::TooDeep),
        ("struct { ".repeat(99_999), Problem::TooDeep),
        ("void f(".repeat(99_999), Problem::TooDeep),
        ("auto f() -> ".to_owned() + &"auto () -> ".repeat(9_999), Problem::TooDeep),
    ] {
        assert_eq!(parse(&text).err().map(|error| error.problem), Some(problem), "{}", &text[..20]);
    }
}

proptest::proptest! {
    #[test]
    fn spliced_text_never_panics(cuts in proptest::collection::vec((0..HEADER.len(), 0..200usize), 1..5)) {
        let text: String = cuts.iter().map(|&(at, length)| &HEADER[at..HEADER.len().min(at + length)]).collect();
        let declarations = parse(HEADER).unwrap();
        for error in [parse(&text).err(), declarations.signature(&text).err(), declarations.type_name(&text).err()] {
            assert!(error.is_none_or(|error| text.get(error.span).is_some()));
        }
    }
}
