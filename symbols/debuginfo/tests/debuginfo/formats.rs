//! The same program gives the same answers in every form of DWARF.

use itt_debuginfo::{DebugInfo, Search};
use itt_types::{BitField, Kind, Location, LookupError, TypeSource};

use crate::support::*;

fn check(script: &str) {
    println!("{script}");
    let folder = Folder::built_by(script);
    let program = folder.program();
    let scope = program.info.at(program.address("draw"));
    let draw = scope.function().unwrap().unwrap();
    assert_eq!(
        draw.to_string().replace("long int", "long").replace("struct ", ""),
        "long draw(Pixel *p, Canvas *canvas, float scale)"
    );
    let expected = [Location::whole(RDI, 8), Location::whole(RSI, 8), Location::whole(XMM0, 4)];
    assert_eq!(program.locations("draw"), expected);
    assert_eq!(draw.result.location, Location::whole(RAX, 8));

    let pixel = pointee(&draw.parameters[0].ty);
    let layer = member(&pixel, "layer");
    assert_eq!((layer.offset, layer.bits), (8, Some(BitField { shift: 3, width: 9 })));
    assert_eq!(member(&pixel, "alpha").offset, 12);
    assert_eq!(member(&pixel, "grid").ty.size(), Some(12));
    assert_eq!(pointee(&member(&pixel, "next").ty).size(), Some(40));
    let mode = member(&pixel, "mode").ty;
    let Kind::Enum(mode) = mode.kind() else { panic!("{mode}") };
    assert_eq!(mode.enumerators.iter().map(|e| e.value).collect::<Vec<_>>(), [-1, 200]);

    let canvas = scope.complete(&pointee(&draw.parameters[1].ty)).unwrap();
    assert_eq!(member(&canvas, "height").offset, 8);
    assert_eq!(scope.global("frame_time").unwrap().unwrap().address, program.address("frame_time"));
    assert_eq!(
        scope.global("calls").unwrap().unwrap().ty.size(),
        Some(4),
        "the function's own unit comes first"
    );
    assert!(scope.global("absent").unwrap().is_none());
    assert!(program.info.at(program.address("draw") + 1).function().unwrap().is_none());
}

fn check_both(flags: &str, afterwards: &str) {
    for compiler in ["gcc", "clang"] {
        check(&format!(
            "{compiler} -g {flags} -c draw.c main.c; {compiler} {flags} draw.o main.o -o app; {afterwards}"
        ));
    }
}

#[test]
fn versions_4_and_5() {
    for flags in
        ["-gdwarf-4 -O0", "-gdwarf-4 -O2", "-gdwarf-5 -O0", "-gdwarf-5 -O2 -ffunction-sections -gdwarf64"]
    {
        check_both(flags, "");
    }
}

#[test]
fn compressed_sections() {
    for method in ["zlib", "zlib-gnu", "zstd"] {
        check(&format!("gcc -g draw.c main.c -o app; objcopy --compress-debug-sections={method} app"));
    }
}

#[test]
fn split_files() {
    for version in ["-gdwarf-4", "-gdwarf-5"] {
        check_both(&format!("-O2 -gsplit-dwarf {version}"), "");
    }
    check_both("-O2 -gsplit-dwarf -gdwarf-4", "dwp -e app; rm *.dwo");
    check(
        "clang -g -O2 -gsplit-dwarf -c draw.c main.c; clang draw.o main.o -o app; llvm-dwp -e app -o app.dwp; rm *.dwo",
    );
}

#[test]
fn type_units() {
    for flags in ["-gdwarf-4", "-gdwarf-5", "-gdwarf-5 -gsplit-dwarf"] {
        check(&format!("gcc -g -fdebug-types-section {flags} -c draw.c main.c; gcc draw.o main.o -o app"));
    }
    check(
        "gcc -gdwarf-4 -gsplit-dwarf -fdebug-types-section -c draw.c main.c; gcc *.o -o app; dwp -e app; rm *.dwo",
    );
}

#[test]
fn link_time_optimisation() {
    check("gcc -g -O2 -flto -rdynamic draw.c main.c -o app");
    check("clang -g -O2 -flto -fuse-ld=lld -rdynamic draw.c main.c -o app");
}

#[test]
fn dwz_supplements() {
    for option in ["", "--dwarf-5"] {
        check(&format!(
            "gcc -g -O2 draw.c main.c -o app; cp app twin; dwz {option} -m shared app twin; test -f shared"
        ));
    }
}

#[test]
fn a_missing_part_is_named() {
    let folder =
        Folder::built_by("gcc -g -gsplit-dwarf -c draw.c main.c; gcc *.o -o app; cp main.dwo draw.dwo");
    let program = folder.program();
    let error = program.info.at(program.address("draw")).function().unwrap_err();
    assert!(matches!(&error, LookupError::Missing(what) if what.contains("draw.dwo")), "{error}");

    folder.run("gcc -g draw.c main.c -o app; cp app twin; dwz -m shared app twin; rm shared");
    let error = DebugInfo::open(&folder.path("app"), &Search::default()).err();
    assert_eq!(error, Some(itt_debuginfo::Error::MissingPart("shared".into())));
}

#[test]
fn unclear_names_are_refused() {
    let program = Folder::built_by("gcc -g draw.c main.c -o app").program();
    let outside = program.info.at(0);
    assert_eq!(
        outside.type_named("struct Private").unwrap_err(),
        LookupError::Ambiguous("struct Private".into())
    );
    assert_eq!(outside.global("calls").unwrap_err(), LookupError::Ambiguous("calls".into()));
    assert_eq!(outside.global("per_thread").unwrap_err(), LookupError::NoAddress("per_thread".into()));
    assert_eq!(outside.type_named("Pixel").unwrap().unwrap().size(), Some(40));
    assert_eq!(
        program.info.at(program.address("main")).type_named("Private").unwrap().unwrap().size(),
        Some(16)
    );
}

#[test]
fn line_tables_give_no_signature() {
    for compiler in ["gcc -g1", "clang -O2 -gline-tables-only -fdebug-info-for-profiling"] {
        let program = Folder::built_by(&format!("{compiler} draw.c main.c -o app")).program();
        assert!(program.info.at(program.address("draw")).function().unwrap().is_none());
    }
}
