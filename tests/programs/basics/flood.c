// flood THREADS ROUNDS: every thread calls each shape of function ROUNDS times, as fast as it can.
#include "ledger.h"
#include "shapes.h"
#include <pthread.h>

static long rounds;

static void *work(void *unused) {
    for (long i = 0; i < rounds; i++)
        CHECK(call_each_shape(i) == i + 3);
    return unused;
}

int main(int argc, char **argv) {
    pthread_t threads[8];
    CHECK(argc == 3);
    int count = atoi(argv[1]);
    rounds = atol(argv[2]);
    for (int i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], NULL, work, NULL) == 0);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    TALLY_SHAPES(count * rounds, count * rounds);
}
