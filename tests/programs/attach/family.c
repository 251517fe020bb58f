// family LIBRARY STATIC_COPY: after the first stage, loads the library and starts a fork, a copy of itself
// and the static copy. Each of the four processes calls `do_work` once before the second stage and once after.
#include "attachable.h"
#include <dlfcn.h>
#include <sys/wait.h>

HOOKED long do_work(long value) {
    KEEP(value);
    return value + 1000;
}

static int be_child(const char *name) {
    CHECK(do_work(1) == 1001);
    checkpoint(name);
    return do_work(2) != 1002;
}

int main(int argc, char **argv) {
    if (argc == 2)
        return be_child(argv[1]);
#ifndef CHILD_ONLY
    next_stage();
    long (*plugin_work)(long) = dlsym(dlopen(argv[1], RTLD_NOW), "plugin_work");
    CHECK(plugin_work(1) == 1001 && do_work(1) == 1001);
    if (fork() == 0)
        return be_child("forked");
    if (fork() == 0)
        return execl(argv[0], argv[0], "dynamic", NULL);
    if (fork() == 0)
        return execl(argv[2], argv[2], "static", NULL);
    next_stage();
    CHECK(plugin_work(2) == 1002 && do_work(2) == 1002);
    for (int i = 0, status; i < 3; i++)
        CHECK(wait(&status) > 0 && status == 0);
    puts("finished");
#endif
}
