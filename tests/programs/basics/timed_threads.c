// Three named threads make calls that last from microseconds to 20 ms.
#include "chain.h"
#include <pthread.h>

HOOKED int chain_bottom(struct call *call, int value) {
    inside(call);
    usleep(value == 5 ? 20000 : value * 300);
    inside(call);
    return value;
}

static void *work(void *name) {
    pthread_setname_np(pthread_self(), name);
    for (int i = 0; i < 6; i++)
        CALL(NULL, chain_top, i);
    return NULL;
}

int main(void) {
    char *names[] = {"red", "green", "blue"};
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        CHECK(pthread_create(&threads[i], NULL, work, names[i]) == 0);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}
