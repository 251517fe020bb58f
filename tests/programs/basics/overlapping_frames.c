// Four threads render at the same time, and the first to start is the first to finish.
#include "ledger.h"
#include <pthread.h>

static pthread_barrier_t all_rendering;

HOOKED int render(struct call *call, int microseconds) {
    inside(call);
    pthread_barrier_wait(&all_rendering);
    usleep(microseconds);
    inside(call);
    return 0;
}

static void *work(void *number) {
    usleep((long)number * 1000);
    for (int i = 0; i < 5; i++)
        CALL(NULL, render, 1000 + (long)number * 2000);
    return NULL;
}

int main(void) {
    pthread_t threads[4];
    pthread_barrier_init(&all_rendering, NULL, 4);
    for (long i = 0; i < 4; i++)
        CHECK(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}
