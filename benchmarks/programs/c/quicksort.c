#include "common.h"

static void insertion_sort(int32_t *xs, int64_t n) {
    for (int64_t i = 1; i < n; i++) {
        int32_t x = xs[i];
        int64_t hole = i;
        for (; hole > 0 && xs[hole - 1] > x; hole--) xs[hole] = xs[hole - 1];
        xs[hole] = x;
    }
}

static int64_t partition(int32_t *xs, int64_t n) {
    int32_t pivot = xs[(n - 1) / 2];
    for (int64_t low = 0, high = n - 1;; low++, high--) {
        while (xs[low] < pivot) low++;
        while (xs[high] > pivot) high--;
        if (low >= high) return high + 1;
        int32_t x = xs[low];
        xs[low] = xs[high];
        xs[high] = x;
    }
}

static void sort(int32_t *xs, int64_t n) {
    if (n <= 16) {
        insertion_sort(xs, n);
        return;
    }
    int64_t split = partition(xs, n);
    sort(xs, split);
    sort(xs + split, n - split);
}

int64_t run(int64_t n) {
    int32_t *xs = calloc(n, sizeof *xs);
    uint64_t state = 1;
    for (int64_t i = 0; i < n; i++) xs[i] = next_random(&state) % 1000000;
    sort(xs, n);
    int64_t total = 0;
    for (int64_t i = 0; i < n; i++) total += xs[i] * i;
    free(xs);
    return total;
}
