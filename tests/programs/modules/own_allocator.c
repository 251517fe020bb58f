// The program replaces malloc with one that counts its calls and may not be used before main.
#include "ledger.h"

static _Alignas(16) char heap[1 << 22];
static size_t used, calls;
static int ready;

HOOKED void *malloc(size_t size) {
    if (!ready || used + size > sizeof heap)
        __builtin_trap();
    calls++;
    void *block = heap + used;
    used += (size + 15) & ~15ul;
    return block;
}

void *calloc(size_t count, size_t size) { return malloc(count * size); }
void free(void *block) {}

void *realloc(void *block, size_t size) {
    void *larger = malloc(size);
    return block ? memmove(larger, block, size) : larger;
}

int main(void) {
    ready = 1;
    for (int i = 0; i < 100; i++)
        CHECK(strcmp(strdup("text"), "text") == 0);
    printf("%zu calls\n", calls);
    tally("malloc", calls);
    tally("strdup", 100);
}
