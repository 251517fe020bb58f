// What every test program needs, in C and C++, for gcc and clang.
#pragma once
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define OPAQUE __attribute__((noinline, used))
#else
#define OPAQUE __attribute__((noipa, used))
#endif

// A function that keeps its plain name, its calls and its calling convention.
#ifdef __cplusplus
#define HOOKED extern "C" OPAQUE
#else
#define HOOKED OPAQUE
#endif

#define HELPER static __attribute__((noinline, unused))

#define CHECK(condition) \
    ((condition) ? (void)0 : (printf("line %d failed: %s\n", __LINE__, #condition), fflush(stdout), _exit(1)))

// Makes the compiler believe that a value is used and that memory has changed.
#define KEEP(value) ({ __asm__ volatile("" : : "g"(value) : "memory"); })

// Defines a function in assembly, with a size, unwind information and padding before it.
#define ASM_FUNCTION(name, body)                                                            \
    __asm__(".pushsection .text\n.p2align 4\n.globl " #name "\n.type " #name ", @function\n" \
            #name ":\n.cfi_startproc\n" body "\n.cfi_endproc\n.size " #name ", .-" #name        \
            "\n.p2align 4\n.popsection")

// Nanoseconds on the trace's clock.
HELPER uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_BOOTTIME, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

HELPER void spin(uint64_t microseconds) {
    for (uint64_t end = now() + microseconds * 1000; now() < end;) {
    }
}

// Prints "NAME PID", then waits until the test creates a file of that name.
HELPER void checkpoint(const char *name) {
    printf("%s %d\n", name, getpid());
    fflush(stdout);
    for (uint64_t limit = now() + 150000000000ull; access(name, F_OK) != 0; usleep(2000))
        CHECK(now() < limit);
}
