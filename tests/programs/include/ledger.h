// A program's own account of its calls, which tests/src/ledger.rs compares with the trace.
//
// A timed call takes its `struct call` as the first argument. The clock is read on both sides of its start
// and of its end, so the bounds hold however the program is scheduled. A tally only counts.
// The ledger is a shared mapping of a file: it survives a crash, and signal handlers may write to it.
#pragma once
#include "testing.h"
#include <fcntl.h>
#include <sys/mman.h>

enum ending { UNFINISHED, RETURNED, UNWOUND };
enum { LEDGER_ENTRIES = 4096, DWELL_MICROSECONDS = 50 };

struct call {
    char name[32];
    uint64_t before, entered, last_inside, after, ending;
    uint64_t least, most;
    struct call *caller;
};

static struct ledger {
    uint64_t used;
    struct call entries[LEDGER_ENTRIES];
} *ledger;

__attribute__((constructor)) static void open_ledger(void) {
    int file = open("ledger.bin", O_RDWR | O_CREAT, 0600);
    CHECK(file >= 0 && ftruncate(file, sizeof *ledger) == 0);
    ledger = (struct ledger *)mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    CHECK(ledger != MAP_FAILED && close(file) == 0);
}

HELPER struct call *new_entry(const char *name) {
    uint64_t index = __atomic_fetch_add(&ledger->used, 1, __ATOMIC_RELAXED);
    CHECK(index < LEDGER_ENTRIES && strlen(name) < sizeof ledger->entries->name);
    strcpy(ledger->entries[index].name, name);
    return &ledger->entries[index];
}

// The function was called between `least` and `most` times.
HELPER void tally_between(const char *name, uint64_t least, uint64_t most) {
    struct call *entry = new_entry(name);
    entry->least = least;
    entry->most = most;
}

HELPER void tally(const char *name, uint64_t calls) {
    tally_between(name, calls, calls);
}

// A call is about to be made from within `caller`, which may be null.
HELPER struct call *announce(struct call *caller, const char *name) {
    struct call *call = new_entry(name);
    call->caller = caller;
    call->after = UINT64_MAX;
    call->before = now();
    return call;
}

// Stands for a function that is not hooked, as the caller of some that are.
HELPER struct call *unhooked(struct call *caller) {
    return announce(caller, "");
}

// The call, and so each of its callers, is running now.
HELPER void inside(struct call *call) {
    if (!call->entered)
        call->entered = now();
    spin(DWELL_MICROSECONDS);
    for (uint64_t time = now(); call; call = call->caller)
        call->last_inside = time;
}

// Every open call below this one has ended.
HELPER void ended_below(struct call *call, enum ending ending) {
    uint64_t time = now(), used = __atomic_load_n(&ledger->used, __ATOMIC_RELAXED);
    for (struct call *later = call + 1; later < ledger->entries + used; later++) {
        struct call *above = later->caller;
        while (above && above != call)
            above = above->caller;
        if (above && later->ending == UNFINISHED) {
            later->after = time;
            later->ending = ending;
        }
    }
    spin(DWELL_MICROSECONDS);
}

// The call has returned, along with any that it reached by tail calls.
HELPER void returned(struct call *call) {
    call->after = now();
    call->ending = RETURNED;
    ended_below(call, RETURNED);
}

// Calls `int function(struct call *, ...)`.
#define CALL(caller, function, ...)                        \
    ({                                                     \
        struct call *call_ = announce(caller, #function);  \
        int result_ = function(call_, ##__VA_ARGS__);      \
        returned(call_);                                   \
        result_;                                           \
    })

// After `return`, these become jumps in an optimised build.
#define TAIL_CALL(caller, function, ...) function(announce(caller, #function), ##__VA_ARGS__)
#define POINTER_TAIL_CALL(caller, function, ...) \
    ((__typeof__(&function))launder_pointer((void *)function))(announce(caller, #function), ##__VA_ARGS__)

HELPER void *launder_pointer(void *pointer) {
    __asm__ volatile("" : "+r"(pointer));
    return pointer;
}
