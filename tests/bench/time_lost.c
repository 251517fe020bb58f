// Watches the clock under enough stack to fill a sample, and prints the percentage of the time that it was
// kept from running. That varies far less than the time for a fixed amount of work does.
#include "testing.h"

enum { DURATION = 400000000, LONGEST_READING = 500 };

HELPER double percent_lost(void) {
    uint64_t start = now(), last = start, lost = 0;
    for (uint64_t time; (time = now()) - start < DURATION; last = time)
        lost += time - last > LONGEST_READING ? time - last : 0;
    return 100.0 * lost / DURATION;
}

OPAQUE void descend(int depth) {
    char room[1024];
    KEEP(room);
    if (depth > 0)
        descend(depth - 1);
    else
        printf("%f\n", percent_lost());
    KEEP(room);
}

int main(void) {
    descend(32);
}
