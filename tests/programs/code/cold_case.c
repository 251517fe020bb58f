// A switch with a case in a cold part that only the jump table leads to.
#include <stdio.h>

unsigned sink;

__attribute__((cold, noipa)) void rare(unsigned value) {
    sink ^= value;
}

__attribute__((noipa)) unsigned do_work(unsigned kind, unsigned value) {
    switch (kind) {
    case 0:
        return value + 1;
    case 1:
        value++;
        // fall through
    case 2:
        value += 7;
        // fall through
    case 3:
        rare(value);
        // fall through
    case 4:
        sink += value;
    }
    return value;
}

int main(int argc, char **argv) {
    (void)argv;
    unsigned value = 1;
    for (unsigned kind = argc - 1; kind < 7; kind++)
        value += do_work(kind, value);
    printf("%u\n", value);
}
