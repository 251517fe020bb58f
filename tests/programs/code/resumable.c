// A leaf function that goes on at a label kept in a variable, with its locals in the red zone.
#include <stdio.h>

static void *state;

__attribute__((noinline)) int do_work(int seed) {
    volatile int values[8];
    for (int index = 0; index < 8; index++)
        values[index] = seed + index;
    if (seed > 0)
        goto *state;
    state = &&odd;
    return values[1];
odd:
    state = &&even;
    return values[2] + values[7];
even:
    state = &&odd;
    return values[3] * values[6];
}

int main(int argc, char **argv) {
    (void)argv;
    long sum = 0;
    for (int seed = argc - 1; seed < 10; seed++)
        sum += do_work(seed);
    printf("%ld\n", sum);
}
