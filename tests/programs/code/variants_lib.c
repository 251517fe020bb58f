// An IFUNC whose implementation has no exported name, and a function in two symbol versions.
#include "testing.h"

static OPAQUE int plain_scale(int value) { return value * 1000 + 1; }
static OPAQUE int tuned_scale(int value) { return value * 1000 + 2; }
static volatile int prefer_tuned = 1;

static __attribute__((used)) int (*choose_scale(void))(int) {
    return prefer_tuned ? tuned_scale : plain_scale;
}

int chosen_scale(int value) __attribute__((ifunc("choose_scale")));

HOOKED int old_implementation(int value) { return value + 1000; }
HOOKED int new_implementation(int value) { return value + 2000; }
__asm__(".symver old_implementation, versioned@V1\n.symver new_implementation, versioned@@V2");
