#include "common.h"

static int32_t min(int32_t a, int32_t b) {
    return b < a ? b : a;
}

static int32_t distance(const uint8_t *a, int64_t a_length, const uint8_t *b, int64_t b_length) {
    int32_t *above = calloc(b_length + 1, sizeof *above), *row = calloc(b_length + 1, sizeof *row);
    for (int64_t j = 0; j <= b_length; j++) above[j] = j;
    for (int64_t i = 0; i < a_length; i++) {
        uint8_t from = a[i];
        row[0] = i + 1;
        for (int64_t j = 0; j < b_length; j++) {
            int32_t replace = above[j] + (from == b[j] ? 0 : 1);
            row[j + 1] = min(min(replace, above[j + 1] + 1), row[j] + 1);
        }
        int32_t *finished = row;
        row = above;
        above = finished;
    }
    int32_t edits = above[b_length];
    free(above);
    free(row);
    return edits;
}

int64_t run(int64_t n) {
    uint8_t *bases = calloc(2 * n, 1);
    uint64_t state = 1;
    for (int64_t i = 0; i < 2 * n; i++) bases[i] = "ACGT"[next_random(&state) % 4];
    int64_t edits = distance(bases, n, bases + n, n);
    free(bases);
    return edits;
}
