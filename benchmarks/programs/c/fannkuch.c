#include "common.h"

static int64_t flips(int32_t *deck) {
    int64_t count = 0;
    while (deck[0] != 0) {
        for (int64_t low = 0, high = deck[0]; low < high; low++, high--) {
            int32_t card = deck[low];
            deck[low] = deck[high];
            deck[high] = card;
        }
        count++;
    }
    return count;
}

static bool next_order(int32_t *order, int64_t *turns, int64_t n) {
    for (int64_t last = 1; last < n; last++) {
        int32_t first = order[0];
        for (int64_t i = 0; i < last; i++) order[i] = order[i + 1];
        order[last] = first;
        if (++turns[last] <= last) return true;
        turns[last] = 0;
    }
    return false;
}

int64_t run(int64_t n) {
    int32_t *order = calloc(n, sizeof *order), *deck = calloc(n, sizeof *deck);
    int64_t *turns = calloc(n, sizeof *turns);
    for (int64_t i = 0; i < n; i++) order[i] = i;
    int64_t most = 0, checksum = 0, sign = 1;
    do {
        for (int64_t i = 0; i < n; i++) deck[i] = order[i];
        int64_t count = flips(deck);
        if (count > most) most = count;
        checksum += sign * count;
        sign = -sign;
    } while (next_order(order, turns, n));
    free(order);
    free(deck);
    free(turns);
    return checksum * 100 + most;
}
