#include "common.h"

static double entry(int64_t i, int64_t j) {
    return 1.0 / (double)((i + j) * (i + j + 1) / 2 + i + 1);
}

static void times(const double *vector, double *out, int64_t n) {
    for (int64_t i = 0; i < n; i++) {
        double sum = 0.0;
        for (int64_t j = 0; j < n; j++) sum += entry(i, j) * vector[j];
        out[i] = sum;
    }
}

static void times_transposed(const double *vector, double *out, int64_t n) {
    for (int64_t i = 0; i < n; i++) {
        double sum = 0.0;
        for (int64_t j = 0; j < n; j++) sum += entry(j, i) * vector[j];
        out[i] = sum;
    }
}

static double dot(const double *xs, const double *ys, int64_t n) {
    double sum = 0.0;
    for (int64_t i = 0; i < n; i++) sum += xs[i] * ys[i];
    return sum;
}

double run(int64_t n) {
    double *u = calloc(n, sizeof *u), *v = calloc(n, sizeof *v), *between = calloc(n, sizeof *between);
    for (int64_t i = 0; i < n; i++) u[i] = 1.0;
    for (int step = 0; step < 10; step++) {
        times(u, between, n);
        times_transposed(between, v, n);
        times(v, between, n);
        times_transposed(between, u, n);
    }
    double norm = sqrt(dot(u, v, n) / dot(v, v, n));
    free(u);
    free(v);
    free(between);
    return norm;
}
