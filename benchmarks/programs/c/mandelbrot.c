#include "common.h"

enum { MOST_STEPS = 100 };

static int64_t escape_time(double re, double im) {
    double x = 0.0, y = 0.0;
    for (int64_t step = 0; step < MOST_STEPS; step++) {
        if (x * x + y * y > 4.0) return step;
        double next_x = x * x - y * y + re;
        y = 2.0 * x * y + im;
        x = next_x;
    }
    return MOST_STEPS;
}

static void render(uint8_t *pixels, int64_t side) {
    double scale = 2.5 / side;
    for (int64_t row = 0; row < side; row++)
        for (int64_t column = 0; column < side; column++)
            pixels[row * side + column] = escape_time(column * scale - 2.0, row * scale - 1.25);
}

int64_t run(int64_t n) {
    uint8_t *pixels = calloc(n * n, 1);
    render(pixels, n);
    int64_t total = 0;
    for (int64_t i = 0; i < n * n; i++) total += pixels[i];
    free(pixels);
    return total;
}
