// bad_pointers SETTING: passes null, dangling, half-mapped and other bad pointers, then a good one.
//   default  no handler
//   crash    as well, the program then faults by itself
//   blocked  every signal is blocked, on the main thread and on one that inherits the mask
//   handler  the program's own handler must see its own faults and no others; it makes the calls too
#include "testing.h"
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

static char *pages, *past_the_file;
static sigjmp_buf recovery;
static volatile int faults;

HOOKED void inspect(const long *number, const char *text) {
    KEEP(number), KEEP(text);
}

static void *pass_pointers(void *unused) {
    char *hole = pages + 4096;
    inspect(NULL, NULL);
    inspect((long *)hole, hole);
    inspect((long *)(hole - 4), hole - 4);
    inspect((long *)past_the_file, past_the_file);
    inspect((long *)0xdeadbeefdeadbeef, (char *)0xdeadbeefdeadbeef);
    inspect(&(long){42}, pages + 3 * 4096 - sizeof "edge");
    return unused;
}

static void on_fault(int signal, siginfo_t *info, void *context) {
    CHECK(info->si_addr == (void *)8);
    faults++;
    pass_pointers(NULL);
    siglongjmp(recovery, 1);
}

static void run_with_blocked_signals(void) {
    sigset_t all, current;
    pthread_t thread;
    CHECK(sigfillset(&all) == 0 && sigprocmask(SIG_BLOCK, &all, NULL) == 0);
    pass_pointers(NULL);
    CHECK(pthread_create(&thread, NULL, pass_pointers, NULL) == 0 && pthread_join(thread, NULL) == 0);
    CHECK(sigprocmask(SIG_BLOCK, NULL, &current) == 0 && sigismember(&current, SIGSEGV));
}

static void run_with_handler(void) {
    struct sigaction own = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, current;
    CHECK(sigaction(SIGSEGV, &own, &current) == 0 && current.sa_handler == SIG_DFL);
    CHECK(sigaction(SIGBUS, &own, NULL) == 0);
    pass_pointers(NULL);
    int *volatile bad = (int *)8;
    if (sigsetjmp(recovery, 1) == 0)
        *bad = 0;
    CHECK(faults == 1 && sigaction(SIGSEGV, NULL, &current) == 0 && current.sa_sigaction == on_fault);
}

int main(int argc, char **argv) {
    // Readable, inaccessible, readable, inaccessible.
    pages = mmap(NULL, 4 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(pages, 'x', 4096);
    strcpy(pages + 3 * 4096 - sizeof "edge", "edge");
    CHECK(mprotect(pages + 4096, 4096, PROT_NONE) == 0 && mprotect(pages + 3 * 4096, 4096, PROT_NONE) == 0);
    past_the_file = mmap(NULL, 4096, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);

    CHECK(argc == 2);
    if (strcmp(argv[1], "blocked") == 0) {
        run_with_blocked_signals();
    } else if (strcmp(argv[1], "handler") == 0) {
        run_with_handler();
    } else {
        pass_pointers(NULL);
        pass_pointers(NULL);
    }
    if (strcmp(argv[1], "crash") == 0)
        *(volatile char *)(pages + 4096) = 0;
}
