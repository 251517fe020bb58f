// A thread that spends most of its time in probes, and then computes under an anchor.
#include "burn.h"

HOOKED int tiny(int value) {
    KEEP(value);
    return value * 3 + 1;
}

OPAQUE int compute(int milliseconds) {
    BURN(milliseconds);
    return 0;
}

static int (*volatile target)(int) = tiny;

HOOKED int tiny_jump(int value) {
    return target(value);
}

OPAQUE void hammer(void) {
    for (int call = 0; call < 500000; call++)
        KEEP(tiny(call) + tiny_jump(call));
    target = compute;
    KEEP(tiny_jump(50));
}

int main(void) {
    hammer();
    puts("finished");
}
