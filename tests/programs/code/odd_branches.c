// Hand-written functions whose branches get in the way of a patch.
#include "ledger.h"

long loops_to_start(long count, long sum), loops_from_afar(long count, long sum), jumps_if_odd(long value);
long branches_to_ret(long value), ends_in_rep_ret(long value), triple(long value), calls_at_end(long value);

// A turn of either loop is not a call.
ASM_FUNCTION(loops_to_start, "0: add %rdi, %rsi\n dec %rdi\n jnz 0b\n mov %rsi, %rax\n ret");
ASM_FUNCTION(loops_from_afar,
             "0: add %rdi, %rsi\n .fill 200, 1, 0x90\n dec %rdi\n jnz 0b\n mov %rsi, %rax\n ret");
ASM_FUNCTION(triple, "lea (%rdi, %rdi, 2), %rax\n ret");
ASM_FUNCTION(jumps_if_odd, "test $1, %dil\n jnz triple\n mov %rdi, %rax\n ret");
// An early `ret` has a branch target on it and another right after it.
ASM_FUNCTION(branches_to_ret,
             "mov $7, %eax\n cmp $3, %rdi\n jb 1f\n ja 2f\n inc %eax\n 1: ret\n 2: add $2, %eax\n ret");
ASM_FUNCTION(ends_in_rep_ret, "mov %rdi, %rax\n test %rdi, %rdi\n jz 1f\n neg %rax\n 1: rep ret");
// The callee returns straight onto the `ret`.
ASM_FUNCTION(calls_at_end, "add $1, %rdi\n nop\n call triple\n ret");

int main(void) {
    for (long i = 1; i <= 10; i++) {
        CHECK(loops_to_start(i, 0) == i * (i + 1) / 2);
        CHECK(loops_from_afar(i, 0) == i * (i + 1) / 2);
        CHECK(jumps_if_odd(i) == (i % 2 ? 3 * i : i));
        CHECK(branches_to_ret(i) == (i < 3 ? 7 : i == 3 ? 8 : 9));
        CHECK(ends_in_rep_ret(i - 1) == 1 - i);
        CHECK(calls_at_end(i) == 3 * i + 3);
    }
    const char *names[] = {"loops_to_start", "loops_from_afar", "jumps_if_odd", "branches_to_ret",
                           "ends_in_rep_ret", "calls_at_end"};
    for (int i = 0; i < 6; i++)
        tally(names[i], 10);
    tally("triple", 15);
}
