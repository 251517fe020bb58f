/* A call through `spy` goes on to `target`, and records the machine's state at its entry and its return. */
#include <stdio.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Registers are in the order of their DWARF numbers. */
struct State { long general[16]; char vector[8][16]; char stack[4096]; } states[2];
void *target, *return_address;
void spy(void);

__asm__(".pushsection .text\n"
        ".macro record at\n"
        "  .set slot, 0\n"
        "  .irp r, rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8, r9\n"
        "    mov %\\r, states+\\at+slot(%rip)\n"
        "    .set slot, slot+8\n"
        "  .endr\n"
        "  .irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"
        "    movups %xmm\\n, states+\\at+128+16*\\n(%rip)\n"
        "  .endr\n"
        "  mov %rsp, %rsi; lea states+\\at+256(%rip), %rdi; mov $4096, %ecx; rep movsb\n"
        "  mov states+\\at+16(%rip), %rcx; mov states+\\at+32(%rip), %rsi; mov states+\\at+40(%rip), %rdi\n"
        ".endm\n"
        "spy: record 0\n"
        "  popq return_address(%rip); call *target(%rip); pushq return_address(%rip)\n"
        "  record 4352\n"
        "  ret\n"
        ".popsection");

#ifdef __cplusplus
}
#endif

static void (*volatile through_spy)(void) = spy;
#define SPY(function) (target = (void *)function, (__typeof__(&function))through_spy)
#define USE(value) __asm__ volatile("" : : "r"(&value) : "memory")
#define REPORT() fwrite(states, sizeof states, 1, stdout)
