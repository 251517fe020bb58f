// Four workers follow Collatz sequences. After each batch a worker submits its load:
// how many of the batch's jobs took up to 50 steps, up to 100, and so on.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))

enum { WORKERS = 4, BATCHES = 5, JOBS_IN_BATCH = 20000, CLASSES = 10, STEPS_IN_CLASS = 50 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t jobs_by_class[CLASSES];

NOINLINE void submit_stats(size_t n, uint64_t *xs, uint64_t *ys) {
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < n; i++)
        jobs_by_class[xs[i] / STEPS_IN_CLASS - 1] += ys[i];
    pthread_mutex_unlock(&lock);
}

static int count_steps(uint64_t value) {
    int steps = 0;
    for (; value != 1; steps++)
        value = value % 2 ? 3 * value + 1 : value / 2;
    return steps;
}

NOINLINE void run_batch(uint64_t first_job) {
    uint64_t limits[CLASSES], jobs[CLASSES] = {0};
    for (int i = 0; i < CLASSES; i++)
        limits[i] = (i + 1) * STEPS_IN_CLASS;
    for (uint64_t job = first_job; job < first_job + JOBS_IN_BATCH; job++)
        jobs[(count_steps(job) - 1) / STEPS_IN_CLASS]++;
    submit_stats(CLASSES, limits, jobs);
}

static void *work(void *number) {
    for (int batch = 0; batch < BATCHES; batch++)
        run_batch(2 + (batch * WORKERS + (long)number) * JOBS_IN_BATCH);
    return NULL;
}

int main(void) {
    pthread_t workers[WORKERS];
    for (long number = 0; number < WORKERS; number++) {
        int error = pthread_create(&workers[number], NULL, work, (void *)number);
        if (error) {
            fprintf(stderr, "cannot start a thread: %s\n", strerror(error));
            return 1;
        }
    }
    for (int number = 0; number < WORKERS; number++)
        pthread_join(workers[number], NULL);
    puts("steps jobs");
    for (int i = 0; i < CLASSES; i++)
        printf("%5d %lu\n", (i + 1) * STEPS_IN_CLASS, jobs_by_class[i]);
}
