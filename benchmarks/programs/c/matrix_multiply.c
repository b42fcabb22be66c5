#include "common.h"

static void multiply(const double *a, const double *b, double *product, int64_t n) {
    for (int64_t i = 0; i < n; i++) {
        for (int64_t j = 0; j < n; j++) product[i * n + j] = 0.0;
        for (int64_t k = 0; k < n; k++) {
            double factor = a[i * n + k];
            for (int64_t j = 0; j < n; j++) product[i * n + j] += factor * b[k * n + j];
        }
    }
}

double run(int64_t n) {
    double *a = calloc(n * n, sizeof *a), *b = calloc(n * n, sizeof *b), *product = calloc(n * n, sizeof *product);
    for (int64_t i = 0; i < n * n; i++) {
        a[i] = (i % 17 - 8) / 4.0;
        b[i] = (i % 13 - 6) / 2.0;
    }
    multiply(a, b, product, n);
    double total = 0.0;
    for (int64_t i = 0; i < n * n; i++) total += product[i] * product[i];
    free(a);
    free(b);
    free(product);
    return total;
}
