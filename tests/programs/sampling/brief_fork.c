// A fork that makes one hooked call, and is gone at once.
#include "testing.h"
#include <sys/wait.h>

HOOKED void note(void) {
    KEEP(now());
}

OPAQUE void be_child(void) {
    note();
    _exit(0);
}

int main(void) {
    if (fork() == 0)
        be_child();
    CHECK(wait(NULL) > 0);
}
