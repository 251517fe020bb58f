// A loop of 40 long steps, each of which calls a tiny function very often. With an argument, it says
// "ready" and computes until it is killed.
#include "burn.h"

OPAQUE uint64_t tiny(uint64_t value) {
    return (value ^ value >> 7) * 0x9e3779b97f4a7c15;
}

OPAQUE uint64_t step(uint64_t value) {
    for (int call = 0; call < 8000000; call++)
        value = tiny(value);
    return value;
}

int main(int argc, char **argv) {
    if (argc > 1)
        printf("ready %d\n", getpid());
    fflush(stdout);
    for (int number = 0; number < 40 || argc > 1; number++)
        KEEP(step(number));
}
