// calls FUNCTION THREADS CALLS [rdtsc]: prints the nanoseconds that one call takes, as its thread sees it.
// The threads share the calls between them. Also built as a library, for the detour that runs in the driver.
#include "testing.h"
#include <dlfcn.h>
#include <pthread.h>
#include <x86intrin.h>

struct shape {
    long width, height;
};

typedef long function(const struct shape *shape, long scale);

// Every peer can move these first instructions: they hold no branch and no address.
#define AREA (shape->width * shape->height + scale)

HOOKED long ends_in_ret(const struct shape *shape, long scale) {
    return AREA * scale;
}

HOOKED long tail_target(long area, long scale) {
    return area * scale;
}

static long (*volatile tail_pointer)(long, long) = tail_target;

HOOKED long ends_in_jump(const struct shape *shape, long scale) {
    return tail_target(AREA, scale);
}

HOOKED long ends_in_pointer_jump(const struct shape *shape, long scale) {
    return tail_pointer(AREA, scale);
}

struct job {
    function *callee;
    long calls;
    int read_clock;
    pthread_barrier_t *start;
    uint64_t elapsed;
};

static void *run(void *argument) {
    struct job *job = argument;
    const struct shape shape = {640, 480};
    function *callee = job->callee;
    long calls = job->calls;
    pthread_barrier_wait(job->start);
    uint64_t start = now();
    if (job->read_clock) {
        for (long i = 0; i < calls; i++) {
            uint64_t entered = __rdtsc();
            KEEP(callee(&shape, i));
            KEEP(__rdtsc() - entered);
        }
    } else {
        for (long i = 0; i < calls; i++)
            KEEP(callee(&shape, i));
    }
    job->elapsed = now() - start;
    return NULL;
}

double measure(function *callee, int threads, long calls, int read_clock) {
    pthread_t ids[threads];
    struct job jobs[threads];
    pthread_barrier_t start;
    uint64_t elapsed = 0;
    pthread_barrier_init(&start, NULL, threads);
    for (int i = 0; i < threads; i++) {
        jobs[i] = (struct job){callee, calls / threads, read_clock, &start, 0};
        CHECK(pthread_create(&ids[i], NULL, run, &jobs[i]) == 0);
    }
    for (int i = 0; i < threads; i++) {
        pthread_join(ids[i], NULL);
        elapsed += jobs[i].elapsed;
    }
    return (double)elapsed / calls;
}

int main(int argc, char **argv) {
    CHECK(argc >= 4);
    function *callee = (function *)dlsym(RTLD_DEFAULT, argv[1]);
    CHECK(callee);
    printf("%f\n", measure(callee, atoi(argv[2]), atol(argv[3]), argc > 4));
    // frida-hook may return as soon as this process starts to exit.
    fflush(stdout);
}
