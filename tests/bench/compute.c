// Does a fixed amount of work under enough stack to fill a sample, and prints the nanoseconds that it took.
#include "testing.h"

OPAQUE void descend(int depth) {
    char room[1024];
    KEEP(room);
    if (depth > 0)
        descend(depth - 1);
    else
        for (uint64_t turn = 0, value = 1; turn < 400000000; turn++)
            KEEP(value = (value ^ value >> 7) * 0x9e3779b97f4a7c15);
    KEEP(room);
}

int main(void) {
    uint64_t start = now();
    descend(32);
    printf("%lu\n", now() - start);
}
