//! The programs that are hard to hook, under rules that make the probes do all that they can.

use itt_tests::{Program, ledger};

/// Values kept for the exit, floating-point arithmetic, and loads that often fault.
const CAPTURES: &str = "capture.first = 'arg0'
                        capture.scaled = 'farg0 * 1.1 + arg1'
                        capture.kept = { value = 'arg0 + arg1', at = 'exit' }
                        capture.result = 'retval'\n";
const LOADS: &str = "capture.text = { value = '(char *)arg0', max = 16 }
                     capture.pointee = '*(long *)retval'\n";
const CONDITION: &str = "when = 'arg0 != 0x5eed5eed'\n";

#[track_caller]
fn verify(case: &str, keys: &str) {
    let (source, rest) = case.split_once(", ").expect("a source and a toolchain");
    let (toolchain, argument) =
        rest.split_once(", ").map_or((rest, None), |(toolchain, word)| (toolchain, Some(word)));
    let program = Program::new(source).by(toolchain).build();
    ledger::verify_with(&Vec::from_iter([program.as_str()].into_iter().chain(argument)), None, keys);
}

macro_rules! hard_programs {
    ($module:ident, $keys:expr $(, $case:ident: $program:expr)*) => {
        cases!($module, |case| verify(case, &$keys), {
            exceptions: "unwinding/exceptions.cpp, clang -O2",
            long_jumps: "unwinding/long_jumps.c, gcc -Os",
            cancellation: "unwinding/cancellation.c, gcc -O2 -fexceptions",
            backtraces: "unwinding/backtraces.c, gcc -O2 -rdynamic",
            moved_fibers: "stacks/fibers.cpp, gcc -O2, migrated",
            copied_fibers: "stacks/fibers.cpp, gcc -O2, copied",
            registers_at_a_ret: "registers/all_registers.c, gcc, observe_by_ret",
            registers_at_a_pointer_tail_call: "registers/all_registers.c, gcc, observe_by_pointer",
            conventions: "registers/conventions.c, gcc -O2 -lm",
            jump_tables: "code/dispatch.c, gcc -O2",
            faults: "code/first_instruction_fault.c, gcc, inspect",
            $($case: $program,)*
        });
    };
}

hard_programs!(with_loads, [CAPTURES, LOADS].concat());
hard_programs!(
    with_a_condition,
    CONDITION,
    interrupted: "stacks/interrupted_probes.c, gcc -rdynamic, longjmp"
);
hard_programs!(
    with_a_condition_and_captures,
    [CONDITION, CAPTURES].concat(),
    endless_tail_calls: "stacks/endless_tail_calls.c, gcc -O2",
    signal_storm: "stacks/signal_storm.c, gcc -O2",
    interrupted: "stacks/interrupted_probes.c, gcc -rdynamic, call",
    interrupted_by_backtraces: "stacks/interrupted_probes.c, gcc -rdynamic, callers"
);
