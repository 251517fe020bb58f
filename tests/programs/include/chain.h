// A chain of timed calls with every kind of exit: `ret`, a tail call, a pointer tail call and a jump table.
// The program defines what happens at the bottom.
#pragma once
#include "ledger.h"

HOOKED int chain_bottom(struct call *call, int value);

HOOKED int chain_by_table(struct call *call, int value) {
    inside(call);
    switch (value % 6) {
    case 0: return TAIL_CALL(call, chain_bottom, value);
    case 1: return CALL(call, chain_bottom, value) + 1;
    case 2: return POINTER_TAIL_CALL(call, chain_bottom, value);
    case 3: return CALL(call, chain_bottom, value) * 3;
    case 4: return CALL(call, chain_bottom, value) ^ 9;
    default: return CALL(call, chain_bottom, value) - 7;
    }
}

HOOKED int chain_by_pointer(struct call *call, int value) {
    inside(call);
    return POINTER_TAIL_CALL(call, chain_by_table, value);
}

HOOKED int chain_by_jump(struct call *call, int value) {
    inside(call);
    return TAIL_CALL(call, chain_by_pointer, value);
}

HOOKED int chain_top(struct call *call, int value) {
    inside(call);
    int result = CALL(call, chain_by_jump, value);
    inside(call);
    return result;
}
