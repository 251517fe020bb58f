enum Mode { MODE_OFF = -1, MODE_ADD = 200 };
struct Pixel {
    int x, y;
    unsigned mask : 3, layer : 9;
    union { float alpha; int raw; };
    enum Mode mode;
    short grid[2][3];
    struct Pixel *next;
};
typedef struct Canvas Canvas;
long draw(struct Pixel *p, Canvas *canvas, float scale);
