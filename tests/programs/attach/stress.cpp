// stress [LIBRARY]: during its one stage, threads call hooked functions, allocate, throw, take signals,
// load the library, and come and go. Every result is checked.
#include "attachable.h"
#include "shapes.h"
#include <atomic>
#include <dlfcn.h>
#include <malloc.h>
#include <signal.h>
#include <stdexcept>
#include <string>
#include <sys/time.h>

static std::atomic<bool> stopping;
static const char *library;

HELPER long throw_if_odd(long value) {
    std::string text(100 + value % 1000, 'x');
    if (value % 64 == 1)
        usleep(3000);
    if (value % 2)
        throw std::runtime_error(text);
    return text.size();
}

static long (*volatile thrower)(long) = throw_if_odd;

HOOKED long may_throw(long value) {
    return thrower(value);
}

static void call(long round) {
    for (long i = 0; i < 50; i++)
        CHECK(call_each_shape(round + i) == round + i + 3);
}

static void allocate_and_throw(long round) {
    try {
        CHECK(may_throw(round) == 100 + round % 1000 && round % 2 == 0);
    } catch (const std::runtime_error &error) {
        CHECK(round % 2 == 1 && strlen(error.what()) == size_t(100 + round % 1000));
    }
}

static void come_and_go(long round) {
    auto body = [](void *round) -> void * {
        call((long)round);
        allocate_and_throw((long)round);
        if ((long)round % 4 == 0)
            pthread_exit(nullptr);
        return nullptr;
    };
    join(start_thread(body, (void *)round));
}

static void load(long round) {
    void *handle = dlopen(library, RTLD_NOW);
    CHECK(handle && ((long (*)(long))dlsym(handle, "plugin_work"))(round) == round + 1000);
    CHECK(dlclose(handle) == 0);
    usleep(500);
}

// Rests now and then, so that the machine has time for other work.
static void *repeat(void *work) {
    for (long round = 0; !stopping; round++) {
        ((void (*)(long))work)(round);
        if (round % 16 == 0)
            usleep(200);
    }
    return nullptr;
}

static void on_timer(int) {
    CHECK(call_each_shape(1) == 4);
}

int main(int argc, char **argv) {
    library = argv[1];
    // Otherwise the number of mappings would depend on how threads meet.
    mallopt(M_ARENA_MAX, 1);
    signal(SIGALRM, on_timer);
    // A fault in a probe then returns by way of the C library.
    signal(SIGSEGV, [](int) { abort(); });
    itimerval timer = {{0, 700}, {0, 700}};
    CHECK(setitimer(ITIMER_REAL, &timer, nullptr) == 0);
    come_and_go(0);
    pthread_t threads[] = {start_thread(repeat, (void *)call), start_thread(repeat, (void *)allocate_and_throw),
                           start_thread(repeat, (void *)come_and_go),
                           start_thread(repeat, library ? (void *)load : (void *)call)};
    sigset_t timer_only;
    sigemptyset(&timer_only);
    sigaddset(&timer_only, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &timer_only, nullptr);
    // Not `next_stage`, whose patience a long run outlasts.
    printf("stage0 %d\n", getpid());
    fflush(stdout);
    for (pid_t parent = getppid(); access("stage0", F_OK) != 0; usleep(10000))
        CHECK(getppid() == parent);
    stopping = true;
    for (pthread_t thread : threads)
        join(thread);
    puts("finished");
}
