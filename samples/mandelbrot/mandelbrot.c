// Paints a view of the Mandelbrot set on four threads: mandelbrot [PICTURE.ppm]
//
// The picture is painted in bands, and in each band the threads take interleaved scan lines.
// Lines that cross the set itself are slow, because its points use up every iteration.
#define _GNU_SOURCE
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

// Only a function that is really called can be hooked.
#define NOINLINE __attribute__((noinline))

enum { WIDTH = 1280, HEIGHT = 720, BAND_HEIGHT = 120, PAINTERS = 4, MAX_ITERATIONS = 4000 };

// A small copy of the set, in the valley between its two largest parts.
static const double CENTRE_REAL = -0.743643135, CENTRE_IMAGINARY = 0.131825963, PIXEL_SIZE = 1.1e-8;

struct Color {
    unsigned char red, green, blue;
};

static struct Color video[HEIGHT][WIDTH];
static pthread_barrier_t band_finished;

// How long each point of a line takes to escape, as a smooth count; 0 for one that never does.
NOINLINE void GenScanLine(float *escapes, int line, int width) {
    double imaginary = CENTRE_IMAGINARY + (HEIGHT / 2 - line) * PIXEL_SIZE;
    for (int column = 0; column < width; column++) {
        double real = CENTRE_REAL + (column - width / 2) * PIXEL_SIZE, x = 0, y = 0;
        int count = 0;
        for (; count < MAX_ITERATIONS && x * x + y * y < 256; count++) {
            double next_x = x * x - y * y + real;
            y = 2 * x * y + imaginary;
            x = next_x;
        }
        escapes[column] = count == MAX_ITERATIONS ? 0 : count + 3 - log2(log2(x * x + y * y));
    }
}

static unsigned char Wave(double phase) {
    return 127.5 + 127.5 * cos(phase);
}

NOINLINE void GenColors(struct Color *colors, const float *escapes, int width) {
    for (int column = 0; column < width; column++) {
        double phase = 5 * log(escapes[column] + 1);
        struct Color outside = {Wave(phase), Wave(phase + 0.6), Wave(phase + 1.1)}, inside = {0, 0, 0};
        colors[column] = escapes[column] > 0 ? outside : inside;
    }
}

NOINLINE void CopyBufferToVideo(const struct Color *colors, int line, int width) {
    memcpy(video[line], colors, width * sizeof *colors);
}

// Paints every PAINTERS-th line from `first` up to `end`.
NOINLINE void PaintLine(int first, int end) {
    float escapes[WIDTH];
    struct Color colors[WIDTH];
    for (int line = first; line < end; line += PAINTERS) {
        GenScanLine(escapes, line, WIDTH);
        GenColors(colors, escapes, WIDTH);
        CopyBufferToVideo(colors, line, WIDTH);
    }
}

static void *Painter(void *argument) {
    int number = (long)argument;
    char name[16];
    snprintf(name, sizeof name, "painter-%d", number % PAINTERS);
    pthread_setname_np(pthread_self(), name);
    for (int top = 0; top < HEIGHT; top += BAND_HEIGHT) {
        PaintLine(top + number, top + BAND_HEIGHT);
        pthread_barrier_wait(&band_finished);
    }
    return NULL;
}

static int Save(const char *path) {
    FILE *file = fopen(path, "wb");
    return file && fprintf(file, "P6\n%d %d\n255\n", WIDTH, HEIGHT) > 0 &&
           fwrite(video, sizeof video, 1, file) && fclose(file) == 0;
}

int main(int argc, char **argv) {
    pthread_t painters[PAINTERS];
    pthread_barrier_init(&band_finished, NULL, PAINTERS);
    for (long number = 0; number < PAINTERS; number++) {
        int error = pthread_create(&painters[number], NULL, Painter, (void *)number);
        if (error) {
            fprintf(stderr, "cannot start a thread: %s\n", strerror(error));
            return 1;
        }
    }
    for (int number = 0; number < PAINTERS; number++)
        pthread_join(painters[number], NULL);
    if (argc > 1 && !Save(argv[1])) {
        perror(argv[1]);
        return 1;
    }
    printf("Painted %d lines on %d threads.\n", HEIGHT, PAINTERS);
}
