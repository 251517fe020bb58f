//! Declares one test for each way of building a program.

/// Declares a module with a test for each `case: value`, which passes the value to the check.
macro_rules! cases {
    ($module:ident, $check:expr, { $($case:ident: $value:expr),+ $(,)? }) => {
        mod $module {
            use super::*;

            fn check(value: &str) {
                let check: fn(&str) = $check;
                check(value);
            }

            $(#[test]
            fn $case() {
                check($value);
            })+
        }
    };
}

/// Passes the check each toolchain that turns tail calls into jumps, and any more that are given.
macro_rules! optimised_builds {
    ($module:ident, $check:expr $(, $case:ident: $toolchain:expr)* $(,)?) => {
        cases!($module, $check, {
            gcc: "gcc -O2",
            gcc_small: "gcc -Os -fcf-protection -fno-plt -fno-pie -no-pie -rdynamic -s",
            clang: "clang -O2 -fcf-protection -fno-plt -rdynamic -s",
            $($case: $toolchain,)*
        });
    };
}

/// As `optimised_builds`, with unoptimised code too.
macro_rules! all_builds {
    ($module:ident, $check:expr $(, $case:ident: $toolchain:expr)* $(,)?) => {
        optimised_builds!($module, $check,
            gcc_unoptimised: "gcc -O0",
            clang_small: "clang -Os -fno-pie -no-pie",
            $($case: $toolchain,)*
        );
    };
}
