// fibers MODE: three fibers yield at the bottom of a chain, and some chains are then left by an exception.
//   separate  each fiber has its own stack
//   migrated  as well, every turn runs on a new thread
//   copied    the fibers take turns on one stack, so that their frames have the same addresses
// Each fiber is abandoned in the middle of its last chain.
#include "chain.h"
#include "context.h"
#include <thread>

enum { FIBERS = 3, TURNS = 8, STACK_SIZE = 1 << 16 };

alignas(16) static char stacks[FIBERS][STACK_SIZE], shared_stack[STACK_SIZE];
static context scheduler, fibers[FIBERS];
static int current, switches, caught;

HOOKED int chain_bottom(struct call *call, int value) {
    inside(call);
    switches++;
    switch_context(&fibers[current], &scheduler);
    inside(call);
    if (value % 4 == 3)
        throw value;
    return value;
}

static void run_fiber() {
    for (int value = current * 6;; value++) {
        struct call *here = unhooked(NULL);
        try {
            CALL(here, chain_top, value);
        } catch (int) {
            ended_below(here, UNWOUND);
            caught++;
        }
    }
}

HOOKED int resume_fiber(struct call *call) {
    inside(call);
    switches++;
    switch_context(&scheduler, &fibers[current]);
    inside(call);
    return 0;
}

static void take_turn() {
    CALL(NULL, resume_fiber);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    bool copied = strcmp(argv[1], "copied") == 0, migrated = strcmp(argv[1], "migrated") == 0;
    for (int turn = 0; turn < TURNS * FIBERS; turn++) {
        // The order changes from round to round, so it never equals the order of entry or its reverse.
        current = (turn + turn / FIBERS) % FIBERS;
        if (copied)
            memcpy(shared_stack, stacks[current], STACK_SIZE);
        if (turn < FIBERS)
            make_context(&fibers[current], copied ? shared_stack : stacks[current], STACK_SIZE, run_fiber);
        if (migrated)
            std::thread(take_turn).join();
        else
            take_turn();
        if (copied)
            memcpy(stacks[current], shared_stack, STACK_SIZE);
    }
    CHECK(caught == 4);
#ifdef HOOK_SWITCH
    tally("switch_context", switches);
#endif
}
