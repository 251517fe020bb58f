#include "scene.h"

struct Canvas { long width, height; };
struct Private { long a, b; } main_private;
volatile double frame_time;
static volatile char calls;

int main(void) {
    struct Pixel pixel = {calls++};
    Canvas canvas = {1, 2};
    return draw(&pixel, &canvas, frame_time);
}
