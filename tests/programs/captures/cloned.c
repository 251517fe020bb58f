// gcc replaces `scale` with a clone that has no `factor`, and receives `value` in the first register.
#include "testing.h"

static __attribute__((noinline)) long scale(long factor, long value) {
    KEEP(value);
    return factor * value;
}

int main(int argc, char **argv) {
    long first = scale(7, argc + 10);
    printf("%ld %ld\n", first, scale(7, argc + 20));
}
