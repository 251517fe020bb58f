// rounds [SETTING]: after each stage calls every shape 100 times, half of them on a new thread, until there
// is a file named "last".
//   orphaned    the first thread has exited
//   undumpable  it may not be debugged
#include "attachable.h"
#include "shapes.h"
#include <signal.h>

static volatile int handled;

static void on_signal(int signal) {
    handled++;
}

HOOKED void inspect(const long *number) {
    KEEP(number);
}

static void *work(void *unused) {
    for (long i = 0; i < 50; i++)
        CHECK(call_each_shape(i) == i + 3);
    inspect((long *)8);
    inspect(&(long){42});
    return unused;
}

static void *work_with_signals_blocked(void *unused) {
    sigset_t all;
    CHECK(sigfillset(&all) == 0 && pthread_sigmask(SIG_BLOCK, &all, NULL) == 0);
    return work(unused);
}

static void check_signals(void) {
    struct sigaction action;
    CHECK(sigaction(SIGUSR1, NULL, &action) == 0 && action.sa_handler == on_signal);
    CHECK(action.sa_flags & SA_RESTART && sigismember(&action.sa_mask, SIGUSR2));
    CHECK(sigaction(SIGBUS, NULL, &action) == 0 && action.sa_handler == on_signal);
    CHECK(sigaction(SIGSEGV, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
    int before = handled;
    CHECK(raise(SIGUSR1) == 0 && raise(SIGBUS) == 0 && handled == before + 2);
}

static void *run(void *unused) {
    do {
        next_stage();
        work(NULL);
        join(start_thread(work_with_signals_blocked, NULL));
        check_signals();
    } while (access("last", F_OK) != 0);
    puts("finished");
    exit(0);
}

int main(int argc, char **argv) {
    const char *setting = argc > 1 ? argv[1] : "";
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaddset(&action.sa_mask, SIGUSR2);
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && sigaction(SIGBUS, &action, NULL) == 0);
    // So that the thread's stack is mapped from the start.
    join(start_thread(work, NULL));
    if (strcmp(setting, "undumpable") == 0)
        CHECK(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0);
    if (strcmp(setting, "orphaned") == 0) {
        start_thread(run, NULL);
        pthread_exit(NULL);
    }
    run(NULL);
}
