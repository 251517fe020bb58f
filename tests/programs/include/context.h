// Execution contexts, by ucontext or, with -DHAND_SWITCH, by a switch that libc knows nothing about.
#pragma once
#include "testing.h"

#ifdef HAND_SWITCH
struct context {
    void *stack_pointer;
};

HOOKED void switch_context(struct context *from, struct context *to);
ASM_FUNCTION(switch_context,
             ".irp r, rbp, rbx, r12, r13, r14, r15\n push %\\r\n .endr\n"
             "mov %rsp, (%rdi)\n mov (%rsi), %rsp\n"
             ".irp r, r15, r14, r13, r12, rbx, rbp\n pop %\\r\n .endr\n"
             "ret");

// `entry` must never return.
HELPER void make_context(struct context *context, char *stack, size_t size, void (*entry)(void)) {
    void **frame = (void **)(stack + size) - 8;
    memset(frame, 0, 8 * sizeof *frame);
    frame[6] = (void *)entry;
    context->stack_pointer = frame;
}
#else
#include <ucontext.h>

struct context {
    ucontext_t state;
};

HELPER void switch_context(struct context *from, struct context *to) {
    CHECK(swapcontext(&from->state, &to->state) == 0);
}

HELPER void make_context(struct context *context, char *stack, size_t size, void (*entry)(void)) {
    getcontext(&context->state);
    context->state.uc_stack.ss_sp = stack;
    context->state.uc_stack.ss_size = size;
    context->state.uc_link = NULL;
    makecontext(&context->state, entry, 0);
}
#endif
