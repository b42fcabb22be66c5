#include "common.h"

static int32_t difference(const uint8_t *xs, const uint8_t *ys, int64_t length) {
    int32_t sum = 0;
    for (int64_t i = 0; i < length; i++) sum += abs(xs[i] - ys[i]);
    return sum;
}

static int64_t closest(const uint8_t *signal, int64_t signal_length, const uint8_t *pattern, int64_t length) {
    int64_t best = 0;
    int32_t least = difference(pattern, signal, length);
    for (int64_t offset = 1; offset < signal_length - length + 1; offset++) {
        int32_t found = difference(pattern, signal + offset, length);
        if (found < least) {
            best = offset;
            least = found;
        }
    }
    return best;
}

int64_t run(int64_t n) {
    uint8_t *samples = calloc(17 * n, 1);
    uint64_t state = 1;
    for (int64_t i = 0; i < 17 * n; i++) samples[i] = next_random(&state);
    int64_t best = closest(samples + n, 16 * n, samples, n);
    free(samples);
    return best;
}
