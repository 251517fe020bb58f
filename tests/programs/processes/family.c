// Children of every kind, started from a thread, with no environment and no descriptors, make timed calls.
#include "chain.h"
#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>

static char *child_arguments[] = {NULL, "child", NULL}, *no_environment[] = {NULL};

HOOKED int chain_bottom(struct call *call, int value) {
    inside(call);
    return value;
}

static void reap(pid_t child) {
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void *start_children(void *unused) {
    pid_t child = fork();
    if (child == 0) {
        CALL(NULL, chain_top, 1);
        close_range(0, ~0u, 0);
        _exit(execve(child_arguments[0], child_arguments, no_environment));
    }
    reap(child);

    if ((child = vfork()) == 0)
        _exit(execve(child_arguments[0], child_arguments, no_environment));
    reap(child);

    CHECK(posix_spawn(&child, child_arguments[0], NULL, NULL, child_arguments, no_environment) == 0);
    reap(child);

    if ((child = fork()) == 0)
        _exit(fexecve(open(child_arguments[0], O_RDONLY), child_arguments, no_environment));
    reap(child);

    // An exec that fails leaves the process traced.
    CHECK(execve("/no/such/program", child_arguments, no_environment) == -1);
    CALL(NULL, chain_top, 2);
    return unused;
}

int main(int argc, char **argv) {
    CALL(NULL, chain_top, 0);
    if (argc > 1)
        return environ[0] != NULL;
    pthread_t thread;
    child_arguments[0] = argv[0];
    CHECK(pthread_create(&thread, NULL, start_children, NULL) == 0 && pthread_join(thread, NULL) == 0);
}
