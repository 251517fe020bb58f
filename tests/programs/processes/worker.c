// worker BEFORE [AFTER]: calls do_work BEFORE times. With AFTER it waits at a checkpoint and then goes on.
// -DDAEMON leaves the second part to a daemon.
#include "testing.h"

HOOKED long do_work(long value) {
    KEEP(value);
    return value + 1000;
}

static void work(const char *calls) {
    for (long i = 0, count = atol(calls); i < count; i++)
        CHECK(do_work(i) == i + 1000);
}

int main(int argc, char **argv) {
    CHECK(argc > 1);
    work(argv[1]);
    if (argc > 2) {
#ifdef DAEMON
        CHECK(daemon(1, 1) == 0);
#endif
        checkpoint("halfway");
        work(argv[2]);
    }
    puts("finished");
}
