// positions PLACE [LIBRARY]: a thread is at that place during the first stage, and again during the second.
// It calls `subject` once after each, and the third stage is at no special place.
#include "attachable.h"
#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <signal.h>
#include <sys/mman.h>

#define PAGE 4096
#define LONG_READ (1 << 20)

// Reads `length` bytes, slowly, in an instruction that lies within the first five bytes. Returns `value` + 1.
long subject(long value, const char *bytes, long unused, long length);
ASM_FUNCTION(subject, "push %rdi\n.cfi_adjust_cfa_offset 8\nrep lodsb\npop %rax\n.cfi_adjust_cfa_offset -8\n"
                      "add $1, %rax\nnopl 1(%rax, %rax)\nret");

static char *memory;
static const char *library;
static volatile int leave;
static volatile long calls;

static void call_subject(long length) {
    CHECK(subject(length, memory, 0, length) == length + 1);
}

static void *keep_reading(void *unused) {
    for (; !leave; calls++)
        call_subject(LONG_READ);
    return unused;
}

static void in_patched_bytes(void) {
    leave = calls = 0;
    pthread_t thread = start_thread(keep_reading, NULL);
    while (calls == 0)
        usleep(100);
    next_stage();
    leave = 1;
    join(thread);
}

static void on_fault(int signal) {
    next_stage();
    CHECK(mprotect(memory, PAGE, PROT_READ) == 0);
}

static void fault_with(int flags) {
    static char stack[1 << 16];
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    CHECK(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault, .sa_flags = flags}, NULL) == 0);
    CHECK(mprotect(memory, PAGE, PROT_NONE) == 0);
    call_subject(1);
}

static void in_handler(void) {
    fault_with(0);
}

static void in_handler_on_alternate_stack(void) {
    fault_with(SA_ONSTACK);
}

static ssize_t write_slowly(void *waited, const char *text, size_t length) {
    if ((*(int *)waited)++ == 0)
        next_stage();
    return length;
}

// `malloc_stats` prints while it holds the arena's lock.
static void in_malloc(void) {
    int waited = 0;
    FILE *real = stderr;
    stderr = fopencookie(&waited, "w", (cookie_io_functions_t){.write = write_slowly});
    setbuf(stderr, NULL);
    malloc_stats();
    fclose(stderr);
    stderr = real;
    CHECK(waited);
}

static int visit(struct dl_phdr_info *module, size_t size, void *data) {
    next_stage();
    return 1;
}

static void in_module_list(void) {
    dl_iterate_phdr(visit, NULL);
}

// The library's constructor calls this.
void while_loading(void) {
    next_stage();
}

static void in_dlopen(void) {
    void *handle = dlopen(library, RTLD_NOW);
    CHECK(handle && dlclose(handle) == 0);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*stand)(void);
    } places[] = {
        {"patched_bytes", in_patched_bytes}, {"handler", in_handler},
        {"malloc", in_malloc},               {"alternate_stack", in_handler_on_alternate_stack},
        {"module_list", in_module_list},     {"dlopen", in_dlopen},
    };
    CHECK(argc > 1);
    library = argv[2];
    memory = mmap(NULL, LONG_READ, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 2 * sizeof places / sizeof *places; i++) {
        if (strcmp(places[i / 2].name, argv[1]) == 0) {
            places[i / 2].stand();
            call_subject(0);
        }
    }
    next_stage();
    puts("finished");
}
