#include "common.h"

static void sieve(uint8_t *is_prime, int64_t n) {
    for (int64_t k = 0; k < n; k++) is_prime[k] = k >= 2;
    for (int64_t p = 2; p * p < n; p++)
        if (is_prime[p] == 1)
            for (int64_t multiple = p * p; multiple < n; multiple += p) is_prime[multiple] = 0;
}

int64_t run(int64_t n) {
    uint8_t *is_prime = calloc(n, 1);
    sieve(is_prime, n);
    int64_t count = 0;
    for (int64_t k = 0; k < n; k++) count += is_prime[k];
    free(is_prime);
    return count;
}
