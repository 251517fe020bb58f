// A state machine makes three million tail calls in a row on a 16 KiB stack. Optimised builds only.
#include "ledger.h"
#include <pthread.h>

enum { LAPS = 1000000 };

HOOKED long state_start(long laps);
static long (*volatile first_state)(long) = state_start;

HOOKED long state_finish(long laps) {
    return laps == 1 ? 42 : first_state(laps - 1);
}

HOOKED long state_middle(long laps) {
    KEEP(laps);
    return state_finish(laps);
}

HOOKED long state_start(long laps) {
    KEEP(laps);
    return state_middle(laps);
}

static void *run(void *unused) {
    CHECK(state_start(LAPS) == 42);
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_attr_t small;
    CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 16384) == 0);
    CHECK(pthread_create(&thread, &small, run, NULL) == 0 && pthread_join(thread, NULL) == 0);
    tally("state_start", LAPS);
    tally("state_middle", LAPS);
    tally("state_finish", LAPS);
}
