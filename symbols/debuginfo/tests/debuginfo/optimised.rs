//! Functions that do not follow the calling convention.

use itt_types::{Gone, Location, Place};

use crate::support::*;

const AWAY: Location = Location::Gone(Gone::OptimisedAway);

#[test]
fn a_changed_signature_is_followed() {
    for compiler in
        ["gcc -O2", "gcc -O2 -gdwarf-4 -gsplit-dwarf", "gcc -O2 -flto", "clang -O2", "clang -O2 -gdwarf-4"]
    {
        let folder = Folder::built_by(&format!("{compiler} -g clones.c -o app"));
        let program = folder.program();
        let expected = [AWAY, Location::whole(Place::Constant(7), 8), Location::whole(RDI, 8)];
        assert_eq!(program.locations("changed"), expected, "{compiler}");
        assert_eq!(program.function("changed").result.location, Location::Gone(Gone::UnknownConvention));
    }
}

#[test]
fn unoptimised_internal_functions_keep_the_convention() {
    for compiler in ["gcc", "clang"] {
        let program = Folder::built_by(&format!("{compiler} -g clones.c -o app")).program();
        assert_eq!(program.locations("changed"), [RDI, RSI, RDX].map(|place| Location::whole(place, 8)));
        assert_eq!(program.function("changed").result.location, Location::whole(RAX, 8));
    }
}

#[test]
fn only_clang_passes_garbage_for_an_ignored_parameter() {
    for (compiler, unused) in [("gcc", Location::whole(RDI, 8)), ("clang", AWAY)] {
        let program = Folder::built_by(&format!("{compiler} -g -O2 clones.c -o app")).program();
        assert_eq!(program.locations("ignores"), [unused, Location::whole(RSI, 8)], "{compiler}");
    }
}

#[test]
fn another_convention_is_noticed() {
    for compiler in ["gcc -O2", "gcc -O0", "clang -O0", "clang -O2"] {
        let program = Folder::built_by(&format!("{compiler} -g clones.c -o app")).program();
        assert_eq!(program.locations("microsoft"), [Location::whole(RCX, 8)], "{compiler}");
    }
}
