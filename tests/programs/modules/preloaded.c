// A user's own preload, which gives the program another user id.
#include "testing.h"

HOOKED uid_t geteuid(void) {
    return 4242;
}
