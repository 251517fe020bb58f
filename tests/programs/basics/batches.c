// batches [ITEMS [STATUS]]: three batches of ITEMS items, a recursion, and a function that is never called.
#include "testing.h"

static OPAQUE void handle_item(int item) {
    spin(item == 3 ? 2000 : 20);
    KEEP(item);
}

HOOKED void handle_batch(int items) {
    for (int item = 0; item < items; item++)
        handle_item(item);
    spin(100);
    KEEP(items);
}

HOOKED void count_down(int depth) {
    spin(100);
    if (depth > 1)
        count_down(depth - 1);
    KEEP(depth);
}

HOOKED void handle_nothing(void) {
    puts("never called");
    KEEP(0);
}

int main(int argc, char **argv) {
    for (int batch = 0; batch < 3; batch++)
        handle_batch(argc > 1 ? atoi(argv[1]) : 4);
    count_down(5);
    puts("done");
    return argc > 2 ? atoi(argv[2]) : 0;
}
