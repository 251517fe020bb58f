// A small service with something for every kind of rule to record.
#include "testing.h"
#include <pthread.h>

#define STEP(name, parameters, ...) \
    HOOKED void name parameters {   \
        __VA_ARGS__;                \
        spin(20);                   \
        KEEP(0);                    \
    }

STEP(open_session, (int session, const char *user), KEEP(session), KEEP(user))
STEP(look_up, (int key), KEEP(key), usleep(key == 7 ? 300000 : 0))
STEP(note_source, (const char *source), KEEP(source))
STEP(serve_request, (int session), look_up(session), note_source("cache"))
STEP(submit_job, (int job), KEEP(job))
STEP(finish_job, (void *queue, int job), KEEP(queue), KEEP(job))
STEP(set_depth, (int depth), KEEP(depth))
STEP(add_bytes, (long bytes), KEEP(bytes))
STEP(submit_load, (size_t count, const uint64_t *xs, const uint64_t *ys), KEEP(count), KEEP(xs), KEEP(ys))
STEP(begin_warm_up, (void), )
STEP(end_warm_up, (void), )

static void *work(void *unused) {
    finish_job(NULL, 1);
    finish_job(NULL, 3);
    finish_job(NULL, 2);
    finish_job(NULL, 99); // Never submitted.
    add_bytes(-30);
    submit_load(2, (uint64_t[]){20, 30}, (uint64_t[]){5, UINT64_MAX - 1});
    return unused;
}

int main(void) {
    set_depth(3);
    begin_warm_up();
    set_depth(9);
    end_warm_up();
    set_depth(-1);

    serve_request(1);
    open_session(1, "ada");
    open_session(2, "bob");
    serve_request(1);
    serve_request(2);
    open_session(1, "eve");
    serve_request(1);
    for (int key = 4; key < 20; key++)
        look_up(key);

    submit_job(1);
    submit_job(2);
    submit_job(2); // Open already.
    submit_job(3);
    add_bytes(100);
    submit_load(2, (uint64_t[]){10, 20}, (uint64_t[]){1, 2});
    pthread_t worker;
    CHECK(pthread_create(&worker, NULL, work, NULL) == 0 && pthread_join(worker, NULL) == 0);
    add_bytes(5);
}
