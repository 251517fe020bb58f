//! Damaged files give errors, and never a panic or a hang.

use std::fs;

use goblin::elf::Elf;
use itt_debuginfo::{DebugInfo, Search};
use itt_types::{Kind, Type, TypeSource};

use crate::support::*;

const ROUNDS: usize = 600;

/// Asks every kind of question, and says whether all were answered.
fn explore(folder: &Folder, addresses: &[u64]) -> bool {
    let Ok(Some(info)) = DebugInfo::open(&folder.path("app"), &Search::default()) else { return false };
    let mut is_sound = true;
    for scope in addresses.iter().map(|&address| info.at(address)) {
        let function = scope.function();
        is_sound &=
            function.is_ok() & scope.global("frame_time").is_ok() & scope.type_named("Canvas").is_ok();
        for function in function.into_iter().flatten() {
            assert!(function.to_string().contains('('));
            function.parameters.iter().for_each(|parameter| visit(&scope, &parameter.ty, 3));
        }
    }
    is_sound
}

fn visit(scope: &dyn TypeSource, ty: &Type, depth: usize) {
    let inner = match ty.kind() {
        _ if depth == 0 => Vec::new(),
        Kind::Pointer(pointer) => Vec::from_iter(pointer.pointee().and_then(|ty| scope.complete(&ty))),
        Kind::Record(record) => record.members().into_iter().map(|member| member.ty).collect(),
        _ => Vec::new(),
    };
    inner.iter().for_each(|ty| visit(scope, ty, depth - 1));
}

fn mutate(script: &str, victim: &str) {
    let folder = Folder::built_by(script);
    let symbols = folder.program().symbols;
    let wanted = ["draw", "main", "changed", "passing", "gfx::Shape::label", "text::greet"];
    let functions = symbols.iter().filter(|(name, _)| wanted.iter().any(|wanted| name.starts_with(wanted)));
    let addresses: Vec<_> = functions.map(|symbol| symbol.1).collect();
    assert!(explore(&folder, &addresses));

    let original = fs::read(folder.path(victim)).unwrap();
    let elf = Elf::parse(&original).unwrap();
    let mut regions = vec![0..64, elf.header.e_shoff as usize..original.len()];
    for section in &elf.section_headers {
        let name = &elf.shdr_strtab[section.sh_name];
        let weight =
            if name.contains("_info") { 8 } else { usize::from(name.contains("debug") || name == ".symtab") };
        regions.extend(
            std::iter::repeat_n(section.file_range(), weight).flatten().filter(|range| !range.is_empty()),
        );
    }
    let mut random = Random(seed());
    let mut refused = 0;
    for _ in 0..ROUNDS {
        let mut bytes = original.clone();
        let region = &regions[random.below(regions.len())];
        for _ in 0..=random.below(4) {
            let at = region.start + random.below(region.len());
            match random.below(4) {
                0 => bytes[at..region.end.min(at + 8)].fill(0xff),
                1 => bytes[at] ^= 1 << random.below(8),
                _ => bytes[at] = random.below(256) as u8,
            }
        }
        if random.below(50) == 0 {
            bytes.truncate(random.below(bytes.len()));
        }
        fs::write(folder.path(victim), bytes).unwrap();
        refused += usize::from(!explore(&folder, &addresses));
    }
    assert!(refused > ROUNDS / 20, "only {refused} files were noticed to be damaged");
}

#[test]
fn c_from_gcc() {
    mutate("gcc -g -O2 draw.c main.c -o app", "app");
    mutate("gcc -gdwarf-4 -O2 clones.c -o app", "app");
}

#[test]
fn cxx_from_clang() {
    mutate("clang++ -std=c++17 -g classes.cpp -o app", "app");
}

#[test]
fn compressed() {
    for method in ["zlib", "zstd"] {
        mutate(
            &format!("gcc -g draw.c main.c -o app; objcopy --compress-debug-sections={method} app"),
            "app",
        );
    }
}

#[test]
fn split_and_shared_parts() {
    mutate(
        "gcc -gdwarf-4 -gsplit-dwarf -fdebug-types-section -c draw.c main.c; gcc *.o -o app; dwp -e app",
        "app.dwp",
    );
    mutate("gcc -g -O2 draw.c main.c -o app; cp app twin; dwz -m shared app twin", "shared");
}

#[test]
fn a_type_that_nests_without_end_is_refused() {
    let folder = Folder::new();
    let chain: String = (1..2000).map(|n| format!("struct S{n} {{ struct S{} s; }};\n", n - 1)).collect();
    let source = format!("struct S0 {{ int n; }};\n{chain} struct S1999 deep; int main(void) {{}}");
    fs::write(folder.path("deep.c"), source).unwrap();
    folder.run("gcc -g deep.c -o app");
    assert!(matches!(folder.program().info.at(0).global("deep"), Err(itt_types::LookupError::Damaged(_))));
}
