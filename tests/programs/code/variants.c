// Calls an IFUNC, and both versions of a versioned function.
#include "ledger.h"

int chosen_scale(int value), versioned(int value), old_versioned(int value);
__asm__(".symver old_versioned, versioned@V1");

int main(void) {
    for (int i = 0; i < 4; i++)
        CHECK(chosen_scale(i) == i * 1000 + 2 && versioned(i) == i + 2000);
    for (int i = 0; i < 3; i++)
        CHECK(old_versioned(i) == i + 1000);
    tally("chosen_scale", 4);
    tally("versioned", 7);
}
