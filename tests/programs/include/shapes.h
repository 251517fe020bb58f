// Cheap functions that end in `ret`, a tail call and a pointer tail call. Each adds one to its argument.
#pragma once
#include "testing.h"

HOOKED long ends_in_ret(long value) {
    KEEP(value);
    return value + 1;
}

HOOKED long tail_target(long value) {
    KEEP(value);
    return value - 999;
}

static long (*volatile tail_pointer)(long) = tail_target;

HOOKED long ends_in_jump(long value) {
    return tail_target(value + 1000);
}

HOOKED long ends_in_pointer_jump(long value) {
    return tail_pointer(value + 1000);
}

HELPER long call_each_shape(long value) {
    return ends_in_pointer_jump(ends_in_jump(ends_in_ret(value)));
}

#define TALLY_SHAPES(least, most)                       \
    (tally_between("ends_in_ret", least, most),         \
     tally_between("ends_in_jump", least, most),        \
     tally_between("ends_in_pointer_jump", least, most))
