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
