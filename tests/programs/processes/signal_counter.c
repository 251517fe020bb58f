// Counts the signals that reach it until it is released.
#include "testing.h"
#include <signal.h>

static volatile sig_atomic_t received;

HOOKED void on_signal(int signal) {
    received++;
    CHECK(write(STDOUT_FILENO, "signalled\n", 10) == 10);
}

int main(void) {
    int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1};
    for (int i = 0; i < 5; i++)
        signal(signals[i], on_signal);
    checkpoint("listening");
    printf("received %d\n", received);
    return 7;
}
