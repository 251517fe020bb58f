// first_instruction_fault ACTION: a function's first instruction faults, and the handler
//   retry    makes the page readable and returns
//   inspect  as well, first checks that the fault's address is the function's
//   skip     supplies the value and resumes at the next instruction, as an emulator would
//   escape   leaves by siglongjmp
#include "ledger.h"
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>

enum { LOAD_LENGTH = 2, ROUNDS = 5 };

int load_first(int *address);
ASM_FUNCTION(load_first, "mov (%rdi), %eax\n add $1, %eax\n add $1000, %eax\n ret");

static const char *action;
static int *page;
static sigjmp_buf recovery;

static void on_fault(int signal, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    CHECK(info->si_addr == page && registers[REG_RDI] == (greg_t)page);
    if (strcmp(action, "escape") == 0)
        siglongjmp(recovery, 1);
    if (strcmp(action, "inspect") == 0)
        CHECK(registers[REG_RIP] == (greg_t)load_first);
    if (strcmp(action, "skip") == 0) {
        registers[REG_RAX] = 0;
        registers[REG_RIP] += LOAD_LENGTH;
    } else {
        mprotect(page, 4096, PROT_READ);
    }
}

int main(int argc, char **argv) {
    struct sigaction handler = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    CHECK(argc == 2 && sigaction(SIGSEGV, &handler, NULL) == 0);
    action = argv[1];
    page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (volatile int round = 0; round < ROUNDS; round++) {
        mprotect(page, 4096, PROT_NONE);
        if (sigsetjmp(recovery, 1) == 0)
            CHECK(load_first(page) == 1001);
    }
    tally("load_first", ROUNDS);
}
