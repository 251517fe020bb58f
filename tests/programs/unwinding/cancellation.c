// Threads are cancelled, or exit, at the bottom of a chain. Without -fexceptions glibc cleans up by longjmp.
#include "chain.h"
#include <pthread.h>
#include <semaphore.h>

static sem_t at_bottom;
static int cleanups;

HOOKED int chain_bottom(struct call *call, int value) {
    inside(call);
    sem_post(&at_bottom);
    if (value >= 6)
        pthread_exit(PTHREAD_CANCELED);
    for (;;)
        pause();
}

HOOKED int clean_up(struct call *call) {
    inside(call);
    return ++cleanups;
}

static void on_cancel(void *here) {
    ended_below(here, UNWOUND);
    CALL(NULL, clean_up);
}

static void *work(void *value) {
    struct call *here = unhooked(NULL);
    pthread_cleanup_push(on_cancel, here);
    CALL(here, chain_top, (long)value);
    pthread_cleanup_pop(0);
    return NULL;
}

static void *work_without_cleanup(void *here) {
    CALL(here, chain_top, 0);
    return NULL;
}

static void run_and_cancel(void *(*start)(void *), void *argument) {
    pthread_t thread;
    void *result;
    CHECK(pthread_create(&thread, NULL, start, argument) == 0);
    sem_wait(&at_bottom);
    pthread_cancel(thread);
    CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
}

int main(void) {
    sem_init(&at_bottom, 0, 0);
    for (long value = 0; value < 12; value++)
        run_and_cancel(work, (void *)value);
    CHECK(cleanups == 12);

    struct call *here = unhooked(NULL);
    run_and_cancel(work_without_cleanup, here);
    ended_below(here, UNWOUND);
}
