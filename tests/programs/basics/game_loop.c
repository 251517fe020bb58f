// Twelve turns of a game loop, of which every third is slow. Then one thread opens frames that another closes.
#include "testing.h"
#include <pthread.h>

#define STEP(name, microseconds) \
    HOOKED void name(int turn) { \
        usleep(microseconds);    \
        KEEP(turn);              \
    }

STEP(begin_scene, 200)
STEP(draw_scene, turn % 3 == 2 ? 30000 : turn % 3 == 1 ? 12000 : 500)
STEP(end_scene, 200)
STEP(present, 200)
STEP(acquire_image, 200)
STEP(release_image, 200)

static void *release_on_thread(void *unused) {
    release_image(0);
    return unused;
}

int main(void) {
    end_scene(-1); // No frame is open yet.
    for (int turn = 0; turn < 12; turn++) {
        begin_scene(turn);
        draw_scene(turn);
        end_scene(turn);
        present(turn);
    }
    for (int i = 0; i < 3; i++) {
        pthread_t thread;
        acquire_image(0);
        acquire_image(1); // A frame is open already.
        CHECK(pthread_create(&thread, NULL, release_on_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);
    }
}
