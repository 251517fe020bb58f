// A program with 100 functions to attach to. SIGUSR1 ends a stage, whose figure it prints.
//   ticks        calls the first function ten times a millisecond
//   gaps         spins; the figure is the longest time without running, in milliseconds
//   calls COUNT  makes that many calls when the stage ends; the figure is the nanoseconds for each
#include "attachable.h"
#include <signal.h>

struct shape {
    long width, height;
};

// The same work as in calls.c.
#define ONE(n) \
    HOOKED long function_##n(const struct shape *shape, long scale) { return (shape->width * shape->height + scale) * scale; }
#define TEN(n) ONE(n##0) ONE(n##1) ONE(n##2) ONE(n##3) ONE(n##4) ONE(n##5) ONE(n##6) ONE(n##7) ONE(n##8) ONE(n##9)
TEN(0) TEN(1) TEN(2) TEN(3) TEN(4) TEN(5) TEN(6) TEN(7) TEN(8) TEN(9)

static const struct shape shape = {640, 480};
static volatile sig_atomic_t ended;

static void end_stage(int signal) {
    ended = 1;
}

static double longest_gap(void) {
    uint64_t longest = 0;
    for (uint64_t last = now(), time; !ended; last = time) {
        time = now();
        longest = time - last > longest ? time - last : longest;
    }
    return longest / 1e6;
}

static double cost_of(long calls) {
    while (!ended)
        usleep(1000);
    uint64_t start = now();
    for (long i = 0; i < calls; i++)
        KEEP(function_00(&shape, i));
    return (double)(now() - start) / calls;
}

int main(int argc, char **argv) {
    CHECK(argc > 1);
    signal(SIGUSR1, end_stage);
    setlinebuf(stdout);
    puts("ready");
    for (; strcmp(argv[1], "ticks") == 0; usleep(100))
        KEEP(function_00(&shape, 1));
    for (int stage = 0;; stage++) {
        double figure = argc > 2 ? cost_of(atol(argv[2])) : longest_gap();
        ended = 0;
        printf("stage%d %f\n", stage, figure);
    }
}
