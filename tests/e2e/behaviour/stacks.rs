//! Fibers, signal handlers, and very deep or endless chains of calls.

use super::verify;

const FIBERS: &str = "stacks/fibers.cpp";

optimised_builds!(
    fibers,
    |toolchain| verify(FIBERS, toolchain, &["separate"]),
    switched_by_hand: "gcc -O2 -DHAND_SWITCH",
    unoptimised_and_switched_by_hand: "clang -O0 -DHAND_SWITCH",
    with_the_switch_hooked: "gcc -O2 -DHAND_SWITCH -DHOOK_SWITCH",
);

optimised_builds!(
    fibers_moved_between_threads,
    |toolchain| verify(FIBERS, toolchain, &["migrated"]),
    switched_by_hand: "clang -O2 -DHAND_SWITCH",
);

optimised_builds!(
    fibers_copied_on_and_off_one_stack,
    |toolchain| verify(FIBERS, toolchain, &["copied"]),
    switched_by_hand: "gcc -O2 -DHAND_SWITCH",
);

cases!(
    a_handler_at_every_instruction_of_a_probe,
    |action| verify("stacks/interrupted_probes.c", "gcc -rdynamic", &[action]),
    {
        makes_calls: "call",
        jumps_out: "longjmp",
        takes_a_backtrace: "backtrace",
        sees_the_real_callers: "callers",
    }
);

optimised_builds!(a_storm_of_signals, |toolchain| verify("stacks/signal_storm.c", toolchain, &[]));

optimised_builds!(endless_tail_calls, |toolchain| verify("stacks/endless_tail_calls.c", toolchain, &[]));

optimised_builds!(deep_unwinding, |toolchain| verify("stacks/deep_unwinding.cpp", toolchain, &[]));
