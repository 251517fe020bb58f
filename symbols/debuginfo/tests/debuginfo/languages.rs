//! C++ and Rust.

use itt_types::{Declarations, InlineText, Location, Piece, Place, Target, Text, TypeSource};

use crate::support::*;

fn text(unit_size: u64, pointer_offset: u64, length_offset: u64) -> Option<Text> {
    Some(Text { unit_size, pointer_offset, length_offset, inline: None })
}

fn check_classes(compiler: &str) -> Program {
    let program = Folder::built_by(&format!("{compiler} -std=c++17 -g classes.cpp -o app")).program();
    let label = program.function("gfx::Shape::label");
    assert_eq!(label.parameters[0].name.as_deref(), Some("this"));
    assert_eq!(program.locations("gfx::Shape::label"), [Location::whole(RSI, 8), Location::whole(RDX, 1)]);
    assert_eq!(label.result.location, Location::Indirect(RAX));
    let shape = pointee(&label.parameters[0].ty);
    assert_eq!(["id", "width", "depth"].map(|name| member(&shape, name).offset), [8, 16, 20]);

    let scope = program.info.at(program.address("gfx::Shape::label"));
    for name in ["count", "Shape::count", "gfx::Shape::count"] {
        assert_eq!(scope.global(name).unwrap().unwrap().address, program.address("gfx::Shape::count"));
    }
    let declared =
        Declarations::parse("struct Pair { Blend b; gfx::Sized s; };", Target::default(), &scope).unwrap();
    assert_eq!(member(&declared.type_name("Pair").unwrap(), "s").offset, 4);

    let passing = [Location::whole(RDI, 8), Location::Indirect(RSI), Location::Indirect(RDX)];
    assert_eq!(program.locations("passing"), passing);
    assert_eq!(
        program.locations("void pack<int, double>"),
        [Location::whole(RDI, 4), Location::whole(XMM0, 8)]
    );
    assert_eq!(program.locations("texts")[2], Location::Indirect(RCX));

    // The variant for a base class takes a hidden table before `n`.
    let constructors = program.symbols.iter().filter(|(name, _)| name == "gfx::Diamond::Diamond(int)");
    for (_, address) in constructors {
        let parameters = program.info.at(*address).function().unwrap().unwrap().parameters;
        let expected = if parameters.len() == 3 { RDX } else { RSI };
        assert_eq!(parameters.last().unwrap().location, Location::whole(expected, 4));
    }
    program
}

fn texts(program: &Program) -> [Option<Text>; 3] {
    let parameters = program.function("texts").parameters;
    [pointee(&parameters[0].ty).text(), parameters[1].ty.text(), parameters[2].ty.text()]
}

#[test]
fn classes_with_libstdcxx() {
    for compiler in [
        "g++ -O2",
        "g++ -fdebug-types-section",
        "clang++",
        "clang++ -fdebug-types-section -fstandalone-debug",
    ] {
        println!("{compiler}");
        assert_eq!(texts(&check_classes(compiler)), [text(1, 0, 8), text(1, 8, 0), text(4, 0, 8)]);
    }
}

#[test]
fn classes_with_libcxx() {
    let string =
        |unit| text(unit, 16, 8).map(|text| Text { inline: Some(InlineText { data_offset: unit }), ..text });
    for compiler in ["clang++ -stdlib=libc++", "clang++ -stdlib=libc++ -fstandalone-debug"] {
        assert_eq!(texts(&check_classes(compiler)), [string(1), text(1, 0, 8), string(4)]);
    }
}

#[test]
fn rust_with_and_without_optimisation() {
    for level in [0, 2] {
        let program =
            Folder::built_by(&format!("rustc -g -Copt-level={level} -Cprefer-dynamic text.rs -o app"))
                .program();
        let greet = program.function("text::greet");
        let name = vec![Piece { offset: 0, size: 8, place: RDI }, Piece { offset: 8, size: 8, place: RSI }];
        let rest = [(RDX, 8), (RCX, 1), (XMM0, 8), (Place::General(8), 4)]
            .map(|(at, size)| Location::whole(at, size));
        assert_eq!(
            program.locations("text::greet"),
            [&[Location::Pieces(name)], &rest[..]].concat(),
            "level {level}"
        );
        assert_eq!(greet.parameters[0].ty.text(), text(1, 0, 8));
        assert_eq!(pointee(&greet.parameters[1].ty).text(), text(1, 8, 16));
        assert_eq!(greet.result.location == Location::whole(RAX, 8), level == 0);
        let limit = program.info.at(program.address("text::greet")).global("LIMIT").unwrap().unwrap();
        assert_eq!(limit.address, program.address("text::LIMIT"));
    }
}
