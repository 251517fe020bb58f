// Two timers interrupt a flood of calls, and each other's handlers, which make the same calls.
// One handler runs on an alternate stack. The flood is long enough to fill many event buffers.
#include "ledger.h"
#include "shapes.h"
#include <signal.h>

enum { ROUNDS = 400000 };
static long handled;
static timer_t timers[2];

static void arm(int timer) {
    struct itimerspec once = {.it_value.tv_nsec = 20000 + timer * 7000};
    timer_settime(timers[timer], 0, &once, NULL);
}

static void on_timer(int signal) {
    CHECK(call_each_shape(signal) == signal + 3);
    // The limit lets the flood finish even where a handler takes longer than the timer.
    if (__atomic_add_fetch(&handled, 1, __ATOMIC_RELAXED) < 50000)
        arm(signal == SIGUSR2);
}

int main(void) {
    stack_t alternate = {.ss_sp = malloc(1 << 17), .ss_size = 1 << 17};
    CHECK(sigaltstack(&alternate, NULL) == 0);
    for (int timer = 0; timer < 2; timer++) {
        struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = timer ? SIGUSR2 : SIGUSR1};
        struct sigaction handler = {.sa_handler = on_timer, .sa_flags = timer ? SA_ONSTACK : 0};
        CHECK(sigaction(event.sigev_signo, &handler, NULL) == 0);
        CHECK(timer_create(CLOCK_MONOTONIC, &event, &timers[timer]) == 0);
        arm(timer);
    }
    for (long i = 0; i < ROUNDS; i++)
        CHECK(call_each_shape(i) == i + 3);
    sigset_t all;
    CHECK(sigfillset(&all) == 0 && sigprocmask(SIG_BLOCK, &all, NULL) == 0 && handled > 0);
    TALLY_SHAPES(ROUNDS + handled, ROUNDS + handled);
}
