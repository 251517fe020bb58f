#include "scene.h"

struct Private { char c; } draw_private;
static volatile int calls;
_Thread_local int per_thread;

__attribute__((noinline)) long draw(struct Pixel *p, Canvas *canvas, float scale) {
    __asm__ volatile("" : : "r"(canvas));
    return p->x * scale + calls++ + per_thread;
}
