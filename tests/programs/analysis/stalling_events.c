// Preloaded into glxgears: sleeps in its 100th and 200th turn, and ends it after the 300th.
#include "testing.h"

int XPending(void *display) {
    static int calls;
    calls++;
    if (calls == 100 || calls == 200) usleep(500000);
    if (calls == 301) _exit(0);
    KEEP(display);
    return 0;
}
