// Three frames: one computes, one sleeps, and one computes in a signal handler. Then a thread and a child
// compute, with no hooked call. With an argument, it waits before and after all that.
#include "burn.h"
#include <signal.h>
#include <sys/wait.h>

OPAQUE void compute(void) {
    BURN(80);
}

// The array makes its frame depend on the frame pointer.
OPAQUE void doze(int size) {
    char room[size];
    memset(room, 0, size);
    KEEP(room);
    CHECK(usleep(300000) == 0);
    KEEP(room);
}

OPAQUE void on_signal(int signal) {
    BURN(80);
}

HOOKED void frame(int number) {
    if (number == 0)
        compute();
    else if (number == 1)
        doze(number * 100);
    else
        raise(SIGUSR1);
    KEEP(number);
}

OPAQUE void *work(void *unused) {
    pthread_setname_np(pthread_self(), "worker");
    BURN(250);
    return unused;
}

OPAQUE void be_child(void) {
    BURN(250);
    _exit(0);
}

int main(int argc, char **argv) {
    signal(SIGUSR1, on_signal);
    if (argc > 1)
        next_stage();
    for (int number = 0; number < 3; number++)
        frame(number);
    pthread_t worker = start_thread(work, NULL);
    if (fork() == 0)
        be_child();
    join(worker);
    CHECK(wait(NULL) > 0);
    if (argc > 1)
        next_stage();
    puts("finished");
}
