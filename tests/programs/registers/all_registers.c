// all_registers FUNCTION: an assembly caller fills every register, as a private calling convention might.
// The callee must see them all, and the caller must get back what the callee left: general registers,
// flags, x87, MXCSR, and vectors as wide as the processor has them. Each thread's first call counts too.
#include "ledger.h"
#include <cpuid.h>
#include <pthread.h>

enum { REGISTERS = 15, ARITHMETIC_FLAGS = 0x8d5, THREADS = 2, CALLS = 30000 };

struct state {
    uint64_t general[REGISTERS], flags;
    _Alignas(64) unsigned char extended[4096];
};

__attribute__((used)) struct state given, seen, answer, received, own;
__attribute__((used)) void (*callee)(void), (*observer)(void);
__attribute__((used)) uint32_t components;

#define EACH_REGISTER(instruction)                                                         \
    ".set at, 0\n .irp r, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15\n" \
    instruction "\n .set at, at + 8\n .endr\n"
#define EXTENDED(instruction, state) \
    "mov components(%rip), %eax\n xor %edx, %edx\n" instruction " " state "+128(%rip)\n"
#define LOAD(state) \
    EXTENDED("xrstor", state) "push " state "+120(%rip)\n popf\n" EACH_REGISTER("mov " state "+at(%rip), %\\r")
#define STORE(state) \
    EACH_REGISTER("mov %\\r, " state "+at(%rip)") "pushf\n pop " state "+120(%rip)\n" EXTENDED("xsave", state)

void call_with_state(void), observe(void);
void observe_by_ret(void), observe_by_jump(void), observe_by_pointer(void);
ASM_FUNCTION(call_with_state, STORE("own") LOAD("given") "push %rax\n call *callee(%rip)\n lea 8(%rsp), %rsp\n"
                              STORE("received") LOAD("own") "ret");
ASM_FUNCTION(observe, STORE("seen") LOAD("answer") "ret");
ASM_FUNCTION(observe_by_ret, STORE("seen") LOAD("answer") "ret");
ASM_FUNCTION(observe_by_jump, "nopl 1(%rax, %rax)\n jmp observe");
ASM_FUNCTION(observe_by_pointer, "nopl 1(%rax, %rax)\n jmp *observer(%rip)");

// The parts of an XSAVE area that hold registers.
static struct part { unsigned offset, size; } parts[16] = {{160, 256}};
static int part_count = 1;

static void find_parts(void) {
    unsigned low, high, unused;
    __asm__("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    components = low & 0xe7; // x87, SSE, AVX and the three of AVX-512
    for (int x87 = 0; x87 < 8; x87++)
        parts[part_count++] = (struct part){32 + 16 * x87, 10};
    for (int component = 2; component < 8; component++)
        if (components >> component & 1) {
            __cpuid_count(13, component, parts[part_count].size, parts[part_count].offset, unused, unused);
            part_count++;
        }
}

static void randomise(struct state *state) {
    for (int i = 0; i < REGISTERS; i++)
        state->general[i] = (uint64_t)random() << 33 ^ random();
    for (int i = 0; i < part_count; i++)
        for (unsigned byte = 0; byte < parts[i].size; byte++)
            state->extended[parts[i].offset + byte] = random();
    uint16_t x87_control = 0x037f | (random() & 0xc00);
    uint32_t mxcsr = 0x1f80 | (random() & 0xe03f);
    memcpy(state->extended, &x87_control, 2);
    state->extended[4] = 0xff; // All eight x87 registers are in use.
    memcpy(state->extended + 24, &mxcsr, 4);
    memcpy(state->extended + 512, &components, 4);
}

static void compare(const char *when, struct state *found, struct state *expected) {
    for (int i = 0; i < REGISTERS; i++)
        if (found->general[i] != expected->general[i])
            printf("%s: general register %d differs\n", when, i);
    CHECK(memcmp(found->general, expected->general, sizeof found->general) == 0);
    if ((found->flags ^ expected->flags) & ARITHMETIC_FLAGS)
        CHECK(!printf("%s: the flags differ\n", when));
    CHECK(memcmp(found->extended, expected->extended, 5) == 0);
    CHECK(memcmp(found->extended + 24, expected->extended + 24, 4) == 0);
    for (int i = 0; i < part_count; i++)
        CHECK(memcmp(found->extended + parts[i].offset, expected->extended + parts[i].offset,
                     parts[i].size) == 0);
}

static void *run(void *unused) {
    for (int i = 0; i < CALLS; i++) {
        if (i % 1000 == 0) {
            randomise(&given);
            randomise(&answer);
        }
        given.flags = random() & ARITHMETIC_FLAGS;
        answer.flags = random() & ARITHMETIC_FLAGS;
        call_with_state();
        compare("on entry", &seen, &given);
        compare("on return", &received, &answer);
    }
    return unused;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    callee = strstr(argv[1], "pointer") ? observe_by_pointer
             : strstr(argv[1], "jump") ? observe_by_jump
             : observe_by_ret;
    observer = observe;
    find_parts();
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, run, NULL) == 0 && pthread_join(thread, NULL) == 0);
    }
    tally(argv[1], THREADS * CALLS);
}
