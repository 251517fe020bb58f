// Backtraces by name. Link with -rdynamic.
#pragma once
#include "testing.h"
#include <dlfcn.h>
#include <execinfo.h>

// The exported function of this executable that holds the address, or null.
HELPER const char *function_at(void *address) {
    Dl_info own, found;
    CHECK(dladdr((void *)function_at, &own));
    return dladdr(address, &found) && found.dli_fbase == own.dli_fbase ? found.dli_sname : NULL;
}

HELPER void print_callers(void) {
    void *addresses[64];
    for (int i = 0, count = backtrace(addresses, 64); i < count; i++) {
        const char *name = function_at(addresses[i]);
        if (name)
            printf("%s ", name);
    }
    puts("");
}

HELPER int is_called_from(const char *function) {
    void *addresses[64];
    for (int i = 0, count = backtrace(addresses, 64); i < count; i++) {
        const char *name = function_at(addresses[i]);
        if (name && strcmp(name, function) == 0)
            return 1;
    }
    return 0;
}
