// One call for each kind of value that a rule can capture.
#include "testing.h"
#include <stdbool.h>
#include <wchar.h>

enum mode { IDLE, BUSY = 5, BROKEN = -2 };

struct point {
    int x, y;
};

struct widget {
    struct point corner;
    struct widget *next;
    unsigned visible : 1, layer : 5;
    int tilt : 4;
    enum mode mode;
    short sizes[3];
    char label[8];
    union {
        float weight;
        uint32_t weight_bits;
    };
};

int generation = 17;
struct point origin = {-3, 4};

HOOKED void take_numbers(uint64_t u64, int64_t s64, uint32_t u32, int32_t s32, uint16_t u16, int16_t s16,
                         uint8_t u8, int8_t s8, float f32, double f64, bool flag, void *address) {
    volatile double sum = u64 + s64 + u32 + s32 + u16 + s16 + u8 + s8 + f32 + f64 + flag;
    KEEP(&sum), KEEP(address);
}

HOOKED void take_text(const char *text, const wchar_t *wide, const unsigned char *data, size_t length) {
    KEEP(text), KEEP(wide), KEEP(data), KEEP(length);
}

HOOKED void take_widget(const struct widget *widget, const double *samples, int count) {
    KEEP(widget), KEEP(samples), KEEP(count);
}

HOOKED int divide(int dividend, int divisor, int *remainder) {
    *remainder = dividend % divisor;
    generation++;
    spin(200);
    return dividend / divisor;
}

HOOKED double halve(double value) {
    KEEP(0);
    return value / 2;
}

int main(void) {
    take_numbers(1ull << 62, -5000000000, 4000000000, -70000, 65535, -300, 200, -100, 1.5f, -2.25, true,
                 (void *)0x1234);

    static char long_text[3000];
    memset(long_text, 'a', sizeof long_text - 1);
    take_text("grüße", L"wide ✓", (const unsigned char *)"\xde\xad\x00\xef", 4);
    take_text(NULL, NULL, NULL, 0);
    take_text("bad \xff\xfe bytes", L"", NULL, 0);
    take_text(long_text, L"", NULL, 0);

    struct widget second = {.corner = {7, 8}, .mode = BROKEN};
    struct widget first = {{1, -2}, &second, 1, 21, -3, BUSY, {10, 20, 30}, "first", {0.75f}};
    take_widget(&first, (double[]){0.5, 1.5, 2.5, 3.5}, 3);

    int remainder = -1;
    KEEP(divide(-47, 5, &remainder));
    printf("%d %g\n", remainder, halve(5));
}
