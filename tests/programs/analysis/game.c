// A loop of 60 frames, of which frame 40 stalls for 400 ms.
//   game none|compute|sleep|worker [MICROSECONDS TO DRAW]
#include <pthread.h>
#include <semaphore.h>

#include "testing.h"

static const char *stall;
static int frame;
static sem_t wanted, done;

static int stalls_in(const char *kind) {
    return frame == 40 && strcmp(stall, kind) == 0;
}

#define COMPUTE(microseconds) \
    for (uint64_t end = now() + (microseconds) * 1000; now() < end;) \
        for (int turn = 0; turn < 20000; turn++) KEEP(turn)

OPAQUE void rebuild_index(void) {
    COMPUTE(400000);
}

OPAQUE void read_from_disk(void) {
    KEEP(usleep(400000));
}

OPAQUE void decompress(int microseconds) {
    COMPUTE(microseconds);
}

HOOKED void load_asset(const char *path) {
    if (stalls_in("compute")) rebuild_index();
    if (stalls_in("sleep")) read_from_disk();
    KEEP(path);
}

HOOKED void draw(int layer, int microseconds) {
    COMPUTE(microseconds);
    KEEP(layer);
}

OPAQUE void await_worker(void) {
    sem_post(&wanted);
    KEEP(sem_wait(&done));
}

HOOKED void render(int microseconds) {
    load_asset(frame == 40 ? "castle.map" : "grass.png");
    for (int layer = 0; layer < 3; layer++) draw(layer, microseconds * (layer + 1));
    await_worker();
    KEEP(frame);
}

static void *work(void *unused) {
    for (; sem_wait(&wanted) == 0; sem_post(&done)) decompress(stalls_in("worker") ? 400000 : 300);
    return unused;
}

int main(int argc, char **argv) {
    pthread_t worker;
    stall = argv[1];
    sem_init(&wanted, 0, 0);
    sem_init(&done, 0, 0);
    CHECK(pthread_create(&worker, NULL, work, NULL) == 0);
    for (frame = 0; frame < 60; frame++) render(argc > 2 ? atoi(argv[2]) : 300);
}
