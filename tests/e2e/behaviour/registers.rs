//! A probe leaves every register as it was.

use super::verify;

cases!(
    every_register_passes_through,
    |function| verify("registers/all_registers.c", "gcc", &[function]),
    { a_ret: "observe_by_ret", a_tail_call: "observe_by_jump", a_pointer_tail_call: "observe_by_pointer" }
);

all_builds!(calling_conventions, |toolchain| verify(
    "registers/conventions.c",
    &format!("{toolchain} -lm"),
    &[]
));
