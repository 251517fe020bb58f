// A software rasteriser's last stage: blends three squares into a framebuffer, one draw call a pixel.
#include <stdint.h>
#include <stdio.h>

#define NOINLINE __attribute__((noinline))

enum { SIZE = 16, SQUARE = 8, CHANNELS = 4 };

enum BlendFunc { Replace, Additive, Multiply };

struct Pixel {
    int x, y;
    uint8_t color[CHANNELS];
};

struct RenderTarget {
    uint32_t ColorMask; // One bit for each channel that may be written.
    enum BlendFunc BlendFunc;
};

struct RenderState {
    uint8_t (*Framebuffer)[SIZE][CHANNELS];
    struct RenderTarget RenderTarget;
};

static uint8_t Blend(enum BlendFunc function, unsigned source, unsigned destination) {
    switch (function) {
    case Additive: return source + destination > 255 ? 255 : source + destination;
    case Multiply: return source * destination / 255;
    default: return source;
    }
}

NOINLINE void DrawCall_BlendToFramebuffer(const struct RenderState *rs, const struct Pixel *p) {
    uint8_t *destination = rs->Framebuffer[p->y][p->x];
    for (int channel = 0; channel < CHANNELS; channel++)
        if (rs->RenderTarget.ColorMask >> channel & 1)
            destination[channel] = Blend(rs->RenderTarget.BlendFunc, p->color[channel], destination[channel]);
}

NOINLINE void DrawSquare(const struct RenderState *rs, int corner) {
    for (int y = corner; y < corner + SQUARE; y++)
        for (int x = corner; x < corner + SQUARE; x++)
            DrawCall_BlendToFramebuffer(rs, &(struct Pixel){x, y, {16 * x, 16 * y, 128, 255}});
}

int main(void) {
    static uint8_t framebuffer[SIZE][SIZE][CHANNELS];
    DrawSquare(&(struct RenderState){framebuffer, {0xf, Replace}}, 0);
    DrawSquare(&(struct RenderState){framebuffer, {0x7, Additive}}, 4);
    DrawSquare(&(struct RenderState){framebuffer, {0x3, Multiply}}, 6);

    unsigned brightness = 0;
    for (size_t i = 0; i < sizeof framebuffer; i++)
        brightness += ((uint8_t *)framebuffer)[i];
    printf("Total brightness: %u\n", brightness);
}
