// For programs that tests sample.
#pragma once
#include "attachable.h"

// Uses this much processor time, however loaded the machine is, nearly all of it in the caller's own code.
#define BURN(milliseconds)                                                                     \
    for (uint64_t end = processor_time() + (milliseconds) * 1000000ull; processor_time() < end;) \
        for (int turn = 0; turn < 200000; turn++)                                              \
    KEEP(turn)

HELPER uint64_t processor_time(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}
