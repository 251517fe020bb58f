// 100,000 levels of recursion through pointer tail calls: once returned from, once left by an exception.
#include "ledger.h"

enum { LEVELS = 100000 };

HOOKED long descend(long levels, bool fail);
static long (*volatile next_level)(long, bool) = descend;

HOOKED long hand_over(long levels, bool fail) {
    return next_level(levels, fail);
}

HOOKED long descend(long levels, bool fail) {
    if (levels == 1 && fail)
        throw levels;
    long below = levels == 1 ? 0 : hand_over(levels - 1, fail);
    KEEP(below);
    return below + 1;
}

int main() {
    try {
        hand_over(LEVELS, true);
        CHECK(!"thrown");
    } catch (long) {
    }
    CHECK(hand_over(LEVELS, false) == LEVELS);
    tally("descend", 2 * LEVELS);
    tally("hand_over", 2 * LEVELS);
}
