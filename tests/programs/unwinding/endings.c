// endings HOW: the process ends, or is replaced, with a chain of calls open on each of two threads.
#include "chain.h"
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

enum { BLOCK = 8, END = 12 };
static const char *how;
static sem_t blocked;

HOOKED int chain_bottom(struct call *call, int value) {
    inside(call);
    if (value == BLOCK)
        for (sem_post(&blocked);;)
            pause();
    if (value != END)
        return value;
    if (strcmp(how, "exit") == 0)
        exit(0);
    if (strcmp(how, "_exit") == 0)
        _exit(0);
    if (strcmp(how, "exec") == 0)
        execl("/bin/true", "true", NULL);
    if (strcmp(how, "crash") == 0)
        *(volatile int *)launder_pointer(NULL) = 0;
    return raise(strcmp(how, "kill") == 0 ? SIGKILL : SIGABRT);
}

static void *block(void *unused) {
    CALL(NULL, chain_top, BLOCK);
    return unused;
}

int main(int argc, char **argv) {
    pthread_t thread;
    how = argv[1];
    CHECK(argc == 2 && sem_init(&blocked, 0, 0) == 0 && pthread_create(&thread, NULL, block, NULL) == 0);
    sem_wait(&blocked);
    for (int value = 0; value < 6; value++)
        CALL(NULL, chain_top, value);
    CALL(NULL, chain_top, END);
    return 1;
}
