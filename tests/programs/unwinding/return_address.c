// Functions read their return address, themselves or at the end of tail calls. Optimised builds only.
#include "callers.h"
#include "ledger.h"

void *library_reader(void);

HOOKED void *reader(void) {
    KEEP(0);
    return __builtin_return_address(0);
}

HOOKED void *unhooked_reader(void) {
    KEEP(1);
    return __builtin_return_address(0);
}

static void *(*volatile pointer)(void);

HOOKED void *by_jump(void) { return unhooked_reader(); }
HOOKED void *by_two_jumps(void) { return by_jump(); }
HOOKED void *by_plt(void) { return library_reader(); }
HOOKED void *by_pointer(void) { return pointer(); }

int main(void) {
    void *(*volatile functions[])(void) = {reader, by_jump, by_two_jumps, by_plt, by_pointer};
    void *(*targets[])(void) = {reader, unhooked_reader, library_reader};
    for (int round = 0; round < 3; round++) {
        pointer = targets[round];
        for (int i = 0; i < 5; i++) {
            const char *caller = function_at(functions[i]());
            printf("%d returns to %s\n", i, caller ? caller : "elsewhere");
            CHECK(caller && strcmp(caller, "main") == 0);
        }
    }
    tally("reader", 4);
    tally("by_jump", 6);
    tally("by_two_jumps", 3);
    tally("by_plt", 3);
    tally("by_pointer", 3);
}
