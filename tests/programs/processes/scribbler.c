// scribbler SEED: a buggy program that overwrites the tracer's shared memory between calls.
// Seed 0 writes zeros, seed 1 all ones, and any other random words.
#include "shapes.h"

enum { MOST_BYTES = 8 << 20 };

static int scribble(int seed) {
    FILE *maps = fopen("/proc/self/maps", "r");
    int mappings = 0;
    for (char line[512], access[5]; fgets(line, sizeof line, maps);) {
        uint64_t *start, *end;
        if (!strstr(line, "/memfd:itt-inject-events") ||
            sscanf(line, "%p-%p %4s", (void **)&start, (void **)&end, access) != 3 || access[1] != 'w')
            continue;
        mappings++;
        for (uint64_t *word = start; word < end && word < start + MOST_BYTES / 8; word++)
            *word = seed < 2 ? -(uint64_t)seed : ((uint64_t)random() << 33 ^ random()) >> random() % 64;
    }
    return mappings;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    srandom(atoi(argv[1]));
    for (long i = 0; i < 20000; i++)
        call_each_shape(i);
    printf("overwritten %d\n", scribble(atoi(argv[1])));
    fflush(stdout);
    // The program may have broken its own probes, so the injector gets time to read before they run again.
    usleep(100000);
    alarm(5);
    for (long i = 0; i < 20000; i++)
        call_each_shape(i);
}
