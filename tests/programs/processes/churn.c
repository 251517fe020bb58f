// churn threads|forks COUNT: short-lived threads or children, four at a time, with a checkpoint after the
// first hundred and after the last.
#include "shapes.h"
#include <pthread.h>
#include <sys/wait.h>

enum { AT_ONCE = 4 };

static void *work(void *unused) {
    CHECK(call_each_shape(0) == 3);
    return unused;
}

static void run_threads(void) {
    pthread_t threads[AT_ONCE];
    for (int i = 0; i < AT_ONCE; i++)
        CHECK(pthread_create(&threads[i], NULL, work, NULL) == 0);
    for (int i = 0; i < AT_ONCE; i++)
        pthread_join(threads[i], NULL);
}

static void run_children(void) {
    for (int i = 0; i < AT_ONCE; i++)
        if (fork() == 0)
            _exit(work(NULL) != NULL);
    for (int i = 0, status; i < AT_ONCE; i++)
        CHECK(wait(&status) > 0 && status == 0);
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    for (int done = 0; done < atoi(argv[2]); done += AT_ONCE) {
        if (done == 100)
            checkpoint("warm");
        strcmp(argv[1], "threads") == 0 ? run_threads() : run_children();
    }
    checkpoint("churned");
}
