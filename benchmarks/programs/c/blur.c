#include "common.h"

static uint32_t across(const uint8_t *image, int64_t at) {
    return image[at - 1] + 2 * image[at] + image[at + 1];
}

static void blur(const uint8_t *image, uint8_t *out, int64_t width, int64_t height) {
    for (int64_t y = 1; y < height - 1; y++) {
        for (int64_t x = 1; x < width - 1; x++) {
            int64_t at = y * width + x;
            uint32_t sum = across(image, at - width) + 2 * across(image, at) + across(image, at + width);
            out[at] = (sum + 8) / 16;
        }
    }
}

int64_t run(int64_t n) {
    uint8_t *image = calloc(n * n, 1), *spare = calloc(n * n, 1);
    uint64_t state = 1;
    for (int64_t i = 0; i < n * n; i++) spare[i] = image[i] = next_random(&state);
    for (int pass = 0; pass < 20; pass++) {
        blur(image, spare, n, n);
        blur(spare, image, n, n);
    }
    int64_t total = 0;
    for (int64_t i = 0; i < n * n; i++) total += (int64_t)image[i] * image[i];
    free(image);
    free(spare);
    return total;
}
