// interrupted_probes ACTION: a signal arrives after the first instruction of some calls, then after the
// second, and so on, by single-stepping. So a handler runs once at every instruction of every probe.
//   call       the handler calls the same functions
//   longjmp    as well, it abandons the interrupted call
//   backtrace  it takes a backtrace
//   callers    as well, the backtrace must reach main
#include "callers.h"
#include "ledger.h"
#include "shapes.h"
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>

enum { TRAP_FLAG = 0x100, MOST_STEPS = 1000 };

static const char *action;
static sigjmp_buf recovery;
static volatile long steps_left, interrupted, rounds, abandoned;

static void act(void) {
    CHECK(call_each_shape(7) == 10);
    rounds++;
    if (strcmp(action, "longjmp") == 0) {
        abandoned++;
        siglongjmp(recovery, 1);
    }
    if (strcmp(action, "call") != 0)
        CHECK(is_called_from("main") || strcmp(action, "backtrace") == 0);
}

static void on_step(int signal, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    // A system call might block SIGTRAP, which would make the next step fatal.
    if (--steps_left > 0 && memcmp((void *)registers[REG_RIP], "\x0f\x05", 2) != 0)
        return;
    registers[REG_EFL] &= ~TRAP_FLAG;
    interrupted = 1;
    act();
}

void change_flags(long keep, long set);
ASM_FUNCTION(change_flags, "pushf\n .cfi_adjust_cfa_offset 8\n and %rdi, (%rsp)\n or %rsi, (%rsp)\n"
                           "popf\n .cfi_adjust_cfa_offset -8\n ret");

// Returns whether the signal came before the calls were over.
HELPER int interrupt_after(long steps) {
    steps_left = steps;
    interrupted = 0;
    if (sigsetjmp(recovery, 1))
        return 1;
    change_flags(-1, TRAP_FLAG);
    long result = call_each_shape(steps);
    change_flags(~TRAP_FLAG, 0);
    CHECK(result == steps + 3);
    rounds++;
    return interrupted;
}

int main(int argc, char **argv) {
    CHECK(argc == 2 && is_called_from("main"));
    action = argv[1];
    struct sigaction handler = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO};
    CHECK(sigaction(SIGTRAP, &handler, NULL) == 0 && call_each_shape(0) == 3);
    rounds++;
    long steps = 1;
    while (steps < MOST_STEPS && interrupt_after(steps))
        steps++;
    CHECK(steps > 10);
    TALLY_SHAPES(rounds, rounds + abandoned);
}
