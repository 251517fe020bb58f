// On two threads, exceptions cross every kind of exit, run destructors that make calls, and are rethrown.
#include "chain.h"
#include <stdexcept>
#include <thread>

HOOKED int chain_bottom(struct call *call, int value) {
    inside(call);
    if (value % 5 != 4)
        throw std::runtime_error("bad value");
    return value;
}

HOOKED int clean_up(struct call *call) {
    inside(call);
    return 0;
}

struct Guard {
    struct call *call;
    ~Guard() { CALL(call, clean_up); }
};

HOOKED int guarded(struct call *call, int value) {
    inside(call);
    Guard guard{call};
    return CALL(call, chain_top, value);
}

HOOKED int catches_some(struct call *call, int value) {
    inside(call);
    try {
        return CALL(call, guarded, value);
    } catch (const std::exception &) {
        ended_below(call, UNWOUND);
        inside(call);
        if (value % 2)
            throw;
        return -1;
    }
}

HOOKED int jumps_to_catcher(struct call *call, int value) {
    inside(call);
    return TAIL_CALL(call, catches_some, value);
}

static void work(int *caught) {
    for (int value = 0; value < 12; value++) {
        struct call *here = unhooked(NULL);
        try {
            CALL(here, jumps_to_catcher, value);
        } catch (const std::runtime_error &) {
            ended_below(here, UNWOUND);
            ++*caught;
        }
    }
}

int main() {
    int caught[2] = {};
    std::thread other(work, &caught[1]);
    work(&caught[0]);
    other.join();
    CHECK(caught[0] == 5 && caught[1] == 5);
}
