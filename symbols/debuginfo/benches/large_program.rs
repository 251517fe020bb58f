//! How long ten functions take to resolve in 100 MB of DWARF. The goal is under a second.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/debuginfo/support.rs"]
mod support;

use std::fs;
use std::time::Instant;

use itt_debuginfo::{DebugInfo, Search};
use itt_types::TypeSource;

use crate::support::*;

const SOURCE: &str = "
    #include <map>
    #include <regex>
    struct Job { std::map<std::string, std::vector<int>> table; std::regex filter; int size; };
    extern \"C\" int work(Job *job, const std::string &key) { return job->table[key].size(); }";

/// Links renamed copies of one unit until `.debug_info` holds 100 MB.
const BUILD: &str = r#"
    $CXX -g -O1 -c unit.cpp
    copies=$((100000000 / $(size -A unit.o | awk '$1 == ".debug_info" { print $2 }') + 1))
    for n in $(seq $copies); do objcopy --redefine-sym work=work$n unit.o copy$n.o; done
    $CXX -shared -fuse-ld=lld -Wl,-z,notext,--noinhibit-exec copy*.o -o app; rm copy*.o"#;

fn main() {
    for compiler in ["g++ -fPIC", "clang++ -fPIC -fstandalone-debug"] {
        let folder = Folder::new();
        fs::write(folder.path("unit.cpp"), SOURCE).unwrap();
        folder.run(&format!("CXX='{compiler}'; {BUILD}"));
        let symbols = folder.program().symbols;
        let all: Vec<_> = symbols.iter().filter(|symbol| symbol.0.starts_with("work")).collect();
        for (form, script) in [("plain", "true"), ("zlib", "objcopy --compress-debug-sections=zlib app")] {
            folder.run(script);
            let start = Instant::now();
            let info = DebugInfo::open(&folder.path("app"), &Search::default()).unwrap().unwrap();
            for (_, address) in all.iter().step_by(all.len() / 10).take(10) {
                let function = info.at(*address).function().unwrap().unwrap();
                assert_eq!(member(&pointee(&function.parameters[0].ty), "size").ty.size(), Some(4));
            }
            let resolving = start.elapsed();
            assert!(info.at(0).global("absent").unwrap().is_none());
            let searching = start.elapsed() - resolving;
            println!(
                "{compiler}, {} units, {form}: {resolving:.0?}; a search of every unit: {searching:.0?}",
                all.len()
            );
        }
    }
}
