//! `--task '*'`: every function of every module, libc included.

use std::collections::BTreeSet;
use std::fs;

use goblin::elf::Elf;
use goblin::elf::sym::{STT_FUNC, STT_GNU_IFUNC};
use itt_tests::{Program, Scratch};

const EVERYTHING: [&str; 3] = ["--quiet", "--task", "*"];

/// Runs a shell command beside the files `numbers` and `tiny.cpp`.
fn assert_unchanged(script: &str) {
    let scratch = Scratch::new();
    scratch.write(
        "numbers",
        String::from_iter((0..100_000).map(|number| format!("{}\n", number * 7919 % 100_003))),
    );
    scratch.write(
        "tiny.cpp",
        "template <int N> int twice(int x) { return N * x; }\nint f(int x) { return twice<2>(x); }",
    );
    let recording = scratch.trace_unchanged(&EVERYTHING, &["sh", "-c", script]);
    assert!(!recording.run.stdout.is_empty());
    let report = recording.report();
    let called = report.functions.iter().filter(|function| function.calls > 0).count();
    assert!(called > 30 && report.lost_events == 0, "{called} functions\n{}", recording.run);
}

cases!(a_real_program_is_unchanged, assert_unchanged, {
    python: "/usr/bin/python3 -I -S -c 'import json, threading, zlib
t = threading.Thread(target=lambda: print(json.dumps({n: zlib.crc32(bytes(n)) for n in range(50)})))
t.start(); t.join()'",
    perl: r#"perl -e 'use POSIX; eval { die "caught\n" };
          print $@, join(",", sort map { floor($_ / 3) } 1..200)'"#,
    lua: "lua5.4 -e 'local next_square = coroutine.wrap(function()
              for i = 1, 99 do coroutine.yield(i * i) end end)
          for i = 1, 99 do print(next_square(), pcall(error, i)) end'",
    bash: "bash -c 'f() { (( $1 < 2 )) && echo 1 || echo $(( $1 * $(f $(( $1 - 1 ))) )); };
           trap \"echo bye\" EXIT; f 6'",
    git: "rm -rf repo && /usr/bin/git init -q repo && cd repo && cp ../tiny.cpp . && /usr/bin/git add . &&
          /usr/bin/git write-tree && /usr/bin/git diff --cached --stat",
    cxx_compiler: "g++ -O2 -S -o - tiny.cpp",
    xz: "xz -1 -T2 --block-size=100000 -c numbers | xz -d -T2 | cksum",
    zstd: "zstd -3 -T2 -c numbers | cksum",
    ripgrep: "rg -j2 --count-matches '^9+[0-4]' numbers tiny.cpp | sort",
    sqlite: "sqlite3 :memory: 'create table t as select value from generate_series(1, 500);
             select sum(value) from t'",
    sort: "head -5000 numbers | sort -n | cksum",
});

/// The command is a source file and its program's arguments.
fn assert_built_program_unchanged(command: &str) {
    let mut argv = Vec::from_iter(command.split(' '));
    let program =
        Program::new(argv[0]).flags(if argv[0].ends_with(".rs") { "" } else { "-rdynamic" }).build();
    argv[0] = &program;
    Scratch::new().trace_unchanged(&EVERYTHING, &argv);
}

cases!(
    a_difficult_program_is_unchanged,
    assert_built_program_unchanged,
    {
        exceptions: "unwinding/exceptions.cpp",
        long_jumps: "unwinding/long_jumps.c",
        cancellation: "unwinding/cancellation.c",
        panics: "unwinding/panics.rs",
        backtraces: "unwinding/backtraces.c",
        moved_fibers: "stacks/fibers.cpp migrated",
        copied_fibers: "stacks/fibers.cpp copied",
        children: "processes/family.c",
    }
);

fn assert_nearly_all_hookable(soname: &str) {
    let path = format!("/usr/lib/x86_64-linux-gnu/{soname}");
    let bytes = fs::read(&path).expect("read the library");
    let symbols = Elf::parse(&bytes).expect("parse the library").dynsyms;
    let defined = symbols.iter().filter(|symbol| symbol.st_shndx != 0);
    let functions = defined.filter(|symbol| [STT_FUNC, STT_GNU_IFUNC].contains(&symbol.st_type()));
    let total = BTreeSet::from_iter(functions.map(|function| function.st_value)).len();

    let program = Program::new("basics/batches.c").link(&path).build();
    let recording =
        Scratch::new().trace_rules(&format!("[[task]]\nfunction = '*'\nmodule = '{soname}'"), &[&program]);
    recording.run.assert_success().assert_prints("done\n");
    assert!(!recording.run.stderr.contains("matched no"), "{}", recording.run);
    let skipped = recording.report().skipped;
    assert!(skipped.len() * 200 <= total, "{} of {total} functions refused: {skipped:#?}", skipped.len());
}

cases!(nearly_every_function_can_be_hooked, assert_nearly_all_hookable, {
    libc: "libc.so.6",
    libstdcxx: "libstdc++.so.6",
    libsqlite3: "libsqlite3.so.0",
});
