// A library whose constructor makes one call. -DWORK names its function, and -DSHIFTED moves it.
#include "testing.h"

#ifndef WORK
#define WORK plugin_work
#endif

static volatile int offset = 1000;

#ifdef SHIFTED
HOOKED int takes_the_place(int value) {
    return value * offset - 7;
}
#endif

HOOKED int WORK(int value) {
    return value + offset;
}

__attribute__((constructor)) static void on_load(void) {
    CHECK(WORK(0) == 1000);
}
