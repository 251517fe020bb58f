// debuggable PROGRAM ARGS...: runs a program that any process of its user may attach to.
#include "attachable.h"

int main(int argc, char **argv) {
    CHECK(argc > 1);
    execvp(argv[1], argv + 1);
    return 127;
}
