// Built into a library, so that it is reached through the PLT.
#include "testing.h"

HOOKED void *library_reader(void) {
    return __builtin_return_address(0);
}
