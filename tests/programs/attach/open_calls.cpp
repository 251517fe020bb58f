// After the first stage, exceptions cross hooked calls of every shape. During the second, such calls are open
// on threads and on a parked fiber; afterwards half of them return and half are left by an exception.
#include "attachable.h"
#include <atomic>
#include <stdexcept>
#include <ucontext.h>
#include <vector>

enum Shape { PLAIN, POINTER, LIBRARY, SHAPES };

struct Call {
    Shape shape;
    bool throws;
    void (*wait)(Call &);
    ucontext_t fiber, *scheduler;
};

static std::atomic<int> waiting, cleaned;
static std::atomic<bool> released;

struct Cleanup {
    ~Cleanup() { cleaned++; }
};

HELPER int innermost(const void *call, const void *) {
    Cleanup cleanup;
    Call &it = **(Call *const *)call;
    it.wait(it);
    if (it.throws)
        throw std::runtime_error("thrown");
    return 0;
}

static int (*volatile pointer)(const void *, const void *) = innermost;
// Not declared as `noexcept`, and reached through the PLT.
extern "C" void sort(void *, size_t, size_t, int (*)(const void *, const void *)) __asm__("qsort");

HOOKED int plain(Call **calls) {
    return innermost(calls, calls) + 1;
}

HOOKED int through_pointer(Call **calls) {
    return pointer(calls, calls + 1);
}

HOOKED void through_library(Call **calls) {
    sort(calls, 2, sizeof *calls, innermost);
}

static void *make(void *argument) {
    Call *call = (Call *)argument, *calls[] = {call, call};
    bool caught = false;
    try {
        if (call->shape == LIBRARY)
            through_library(calls);
        else
            CHECK(call->shape == PLAIN ? plain(calls) == 1 : through_pointer(calls) == 0);
    } catch (const std::runtime_error &) {
        caught = true;
    }
    CHECK(caught == call->throws);
    return nullptr;
}

static std::vector<Call> every_call(void (*wait)(Call &)) {
    std::vector<Call> calls;
    for (int i = 0; i < 2 * SHAPES; i++)
        calls.push_back({Shape(i / 2), i % 2 == 1, wait});
    return calls;
}

static void block(Call &) {
    for (waiting++; !released;)
        usleep(1000);
}

static void park(Call &call) {
    swapcontext(&call.fiber, call.scheduler);
}

int main() {
    next_stage();
    for (Call &call : every_call([](Call &) {}))
        make(&call);

    auto on_threads = every_call(block), on_fibers = every_call(park);
    std::vector<pthread_t> threads;
    for (Call &call : on_threads)
        threads.push_back(start_thread(make, &call));
    ucontext_t scheduler;
    for (Call &call : on_fibers) {
        getcontext(&call.fiber);
        call.fiber.uc_stack = {malloc(1 << 16), 0, 1 << 16};
        call.fiber.uc_link = call.scheduler = &scheduler;
        makecontext(&call.fiber, (void (*)())make, 1, &call);
        swapcontext(&scheduler, &call.fiber);
    }
    while (waiting < 2 * SHAPES)
        usleep(1000);
    next_stage();

    released = true;
    for (pthread_t thread : threads)
        join(thread);
    for (Call &call : on_fibers)
        swapcontext(&scheduler, &call.fiber);
    CHECK(cleaned == 3 * 2 * SHAPES);
    puts("finished");
}
