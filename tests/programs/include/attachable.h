// For programs that tests attach to.
#pragma once
#include "testing.h"
#include <pthread.h>
#include <sys/prctl.h>

// Under Yama only an ancestor could attach otherwise. Without Yama the call fails, harmlessly.
static void allow_debuggers(void) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
}

__attribute__((constructor)) static void allow_debuggers_in_children_too(void) {
    allow_debuggers();
    pthread_atfork(NULL, NULL, allow_debuggers);
}

// Waits at the checkpoints stage0, stage1 and so on, in turn.
HELPER void next_stage(void) {
    static int stage;
    char name[32];
    snprintf(name, sizeof name, "stage%d", stage++);
    checkpoint(name);
}

HELPER pthread_t start_thread(void *(*body)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, body, argument) == 0);
    return thread;
}

HELPER void join(pthread_t thread) {
    CHECK(pthread_join(thread, NULL) == 0);
}
