//! Machine code that is awkward to patch.

use itt_tests::paths::in_tests;
use itt_tests::{Program, Scratch, build, ledger};

use super::{DO_WORK, verify};

all_builds!(jump_tables_computed_goto_and_cold_parts, |toolchain| verify("code/dispatch.c", toolchain, &[]));

optimised_builds!(a_goto_through_a_variable_is_no_tail_call, |toolchain| {
    let program = Program::new("code/resumable.c").by(toolchain).build();
    Scratch::new().trace_unchanged(&DO_WORK, &[&program]).assert_counts(&[("do_work", 10)]);
});

#[test]
fn a_destructor_in_two_parts_counts_once() {
    let program = Program::new("code/virtual_base.cpp").by("clang").flags("-O0").build();
    let recording = Scratch::new().trace_unchanged(&["--task", "Derived::~Derived"], &[&program]);
    recording.assert_counts(&[("Derived::~Derived", 10)]);
}

#[test]
fn a_case_in_a_nameless_cold_part_after_the_function_returns() {
    let program = Program::new("code/cold_case.c").by("gcc -O2 -fuse-ld=lld -rdynamic -s").build();
    let slices = Scratch::new().trace_unchanged(&DO_WORK, &[&program]).slices();
    let calls = slices.named("do_work");
    assert_eq!(calls.len(), 7);
    assert!(calls.iter().all(|call| call.ending() == "returned"));
}

#[test]
fn loops_to_the_first_byte_and_crowded_exits() {
    verify("code/odd_branches.c", "gcc", &[]);
}

cases!(
    a_fault_on_the_first_instruction,
    |action| verify("code/first_instruction_fault.c", "gcc", &[action]),
    { is_retried: "retry", has_its_real_address: "inspect", is_skipped: "skip", is_escaped: "escape" }
);

optimised_builds!(ifuncs_and_symbol_versions, |toolchain| {
    let script = format!("-s -Wl,--version-script={}", in_tests("programs/code/variants_lib.map"));
    let library = Program::new("code/variants_lib.c").library("libvariants.so").flags(&script).build();
    ledger::verify(&[&Program::new("code/variants.c").by(toolchain).link(&library).build()]);
});

#[test]
fn no_free_memory_near_a_library() {
    let library = Program::new("modules/plugin.c").library("libplugin.so");
    ledger::verify(&[&build("code/crowded.c"), &library.flags("-Wl,-Ttext-segment=0x200000000000").build()]);
}
