// A library that tells its host, if that wants to know, when it is being loaded.
#include "testing.h"

__attribute__((weak)) void while_loading(void);

__attribute__((constructor)) static void start(void) {
    if (while_loading)
        while_loading();
}

HOOKED long plugin_work(long value) {
    KEEP(value);
    return value + 1000;
}
