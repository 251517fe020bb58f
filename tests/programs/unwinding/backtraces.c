// Prints the callers from the bottom of a chain, and at last from a crash handler.
// With an argument it waits at the bottom for a debugger instead.
#include "callers.h"
#include "chain.h"
#include <signal.h>
#include <sys/prctl.h>

enum { CRASH = 6, AWAIT_DEBUGGER = 12 };

static void on_crash(int signal) {
    print_callers();
    fflush(stdout);
    _exit(!is_called_from("main"));
}

HOOKED int chain_bottom(struct call *call, int value) {
    inside(call);
    if (value == AWAIT_DEBUGGER) {
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        checkpoint("waiting");
    }
    if (value == CRASH)
        *(volatile int *)launder_pointer(NULL) = 0;
    print_callers();
    inside(call);
    return value;
}

int main(int argc, char **argv) {
    signal(SIGSEGV, on_crash);
    for (int value = argc > 1 ? AWAIT_DEBUGGER : 0; value <= (argc > 1 ? AWAIT_DEBUGGER : CRASH); value++)
        CALL(NULL, chain_top, value);
}
