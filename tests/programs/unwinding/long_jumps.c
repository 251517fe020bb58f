// Each kind of longjmp abandons a chain of calls, also from a signal handler on an alternate stack.
#include "chain.h"
#include <setjmp.h>
#include <signal.h>

static sigjmp_buf recovery;
static struct call *interrupted;

HOOKED int escape(struct call *call) {
    inside(call);
    siglongjmp(recovery, 1);
}

static void on_signal(int signal) {
    CALL(interrupted, escape);
}

HOOKED int chain_bottom(struct call *call, int value) {
    inside(call);
    interrupted = call;
    if (value % 5 == 0)
        longjmp(recovery, 1);
    if (value % 5 == 1)
        _longjmp(recovery, 1);
    if (value % 5 == 2)
        raise(SIGUSR1);
    if (value % 5 == 3)
        raise(SIGUSR2);
    return value;
}

HOOKED int protect(struct call *call, int value) {
    inside(call);
    if (sigsetjmp(recovery, 1) == 0)
        CALL(call, chain_top, value);
    else
        ended_below(call, UNWOUND);
    inside(call);
    return 0;
}

int main(void) {
    stack_t alternate = {.ss_sp = malloc(1 << 17), .ss_size = 1 << 17};
    struct sigaction on_alternate = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
    CHECK(sigaltstack(&alternate, NULL) == 0 && sigaction(SIGUSR2, &on_alternate, NULL) == 0);
    signal(SIGUSR1, on_signal);
    for (int value = 0; value < 15; value++)
        CALL(NULL, protect, value);

    // Here no hooked call encloses the jump, and each new chain starts at the depth of the abandoned one.
    for (volatile int value = 0; value < 15; value++) {
        struct call *volatile here = unhooked(NULL);
        if (sigsetjmp(recovery, 1) == 0)
            CALL(here, chain_by_jump, value);
        else
            ended_below(here, UNWOUND);
    }
}
