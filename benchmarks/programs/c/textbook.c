/* The twins of ../textbook.rad. */
#include "common.h"

static int32_t min(int32_t a, int32_t b) { return b < a ? b : a; }
static int32_t max(int32_t a, int32_t b) { return b > a ? b : a; }

static uint8_t *noise(int64_t n, uint64_t below) {
    uint8_t *bytes = calloc(n, 1);
    uint64_t state = 1;
    for (int64_t i = 0; i < n; i++) bytes[i] = next_random(&state) % below;
    return bytes;
}

static int32_t *numbers(int64_t n, uint64_t below) {
    int32_t *values = calloc(n, sizeof *values);
    uint64_t state = 1;
    for (int64_t i = 0; i < n; i++) values[i] = next_random(&state) % below;
    return values;
}

static int64_t weighted(const int32_t *values, int64_t n) {
    int64_t total = 0;
    for (int64_t i = 0; i < n; i++) total += values[i] * (i & 255);
    return total;
}

/* Frees up to three buffers, and gives the answer. */
static int64_t done(int64_t answer, void *a, void *b, void *c) {
    free(a), free(b), free(c);
    return answer;
}

int64_t knapsack(int64_t n) {
    int64_t capacity = 20 * n;
    int32_t *items = numbers(2 * n, 1000), *best = calloc(capacity + 1, sizeof *best);
    for (int64_t i = 0; i < n; i++) {
        int64_t step = items[2 * i] + 1;
        int32_t value = items[2 * i + 1];
        for (int64_t w = 0; w < capacity + 1 - step; w++) best[w] = max(best[w], best[w + step] + value);
    }
    return done(best[0], items, best, 0);
}

int64_t histogram(int64_t n) {
    int32_t *values = numbers(n, 1000);
    int64_t *counts = calloc(1000, sizeof *counts), total = 0;
    for (int64_t pass = 0; pass < 200; pass++)
        for (int64_t i = 0; i < n; i++) counts[values[i]]++;
    for (int64_t i = 0; i < 1000; i++) total += counts[i] * i;
    return done(total, values, counts, 0);
}

int64_t common_subsequence(int64_t n) {
    int64_t width = n + 1;
    uint8_t *text = noise(2 * n, 4);
    int32_t *table = calloc(width * width, sizeof *table);
    for (int64_t i = 1; i <= n; i++)
        for (int64_t j = 1; j <= n; j++)
            if (text[i - 1] == text[n + j - 1]) table[i * width + j] = table[(i - 1) * width + j - 1] + 1;
            else table[i * width + j] = max(table[(i - 1) * width + j], table[i * width + j - 1]);
    return done(table[width * width - 1], text, table, 0);
}

int64_t all_pairs_paths(int64_t n) {
    int32_t *cost = numbers(n * n, 10000);
    for (int64_t k = 0; k < n; k++)
        for (int64_t i = 0; i < n; i++) {
            int32_t first = cost[i * n + k];
            for (int64_t j = 0; j < n; j++) cost[i * n + j] = min(cost[i * n + j], first + cost[k * n + j]);
        }
    int64_t total = 0;
    for (int64_t i = 0; i < n * n; i++) total += cost[i];
    return done(total, cost, 0, 0);
}

int64_t crc32(int64_t n) {
    uint32_t table[256], crc = 0xffffffff;
    for (int64_t i = 0; i < 256; i++) {
        uint32_t entry = i;
        for (int bit = 0; bit < 8; bit++) entry = entry & 1 ? (entry >> 1) ^ 0xedb88320 : entry >> 1;
        table[i] = entry;
    }
    uint8_t *bytes = noise(n, 256);
    for (int64_t pass = 0; pass < 20; pass++)
        for (int64_t i = 0; i < n; i++) crc = table[(crc ^ bytes[i]) & 255] ^ (crc >> 8);
    return done(crc, bytes, 0, 0);
}

static void sift(int32_t *heap, int64_t at, int64_t end) {
    int32_t value = heap[at];
    while (2 * at + 1 < end) {
        int64_t child = 2 * at + 1;
        if (child + 1 < end && heap[child + 1] > heap[child]) child++;
        if (heap[child] <= value) break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = value;
}

int64_t heap_sort(int64_t n) {
    int32_t *heap = numbers(n, 1000000000);
    for (int64_t i = 0; i < n / 2; i++) sift(heap, n / 2 - 1 - i, n);
    for (int64_t end = n - 1; end > 0; end--) {
        int32_t largest = heap[0];
        heap[0] = heap[end];
        heap[end] = largest;
        sift(heap, 0, end);
    }
    return done(weighted(heap, n), heap, 0, 0);
}

int64_t insertion_sort(int64_t n) {
    int32_t *values = numbers(n, 1000000);
    for (int64_t i = 1; i < n; i++) {
        int32_t value = values[i];
        int64_t j = i;
        for (; j > 0 && values[j - 1] > value; j--) values[j] = values[j - 1];
        values[j] = value;
    }
    return done(weighted(values, n), values, 0, 0);
}

int64_t radix_sort(int64_t n) {
    int32_t *from = numbers(n, 2147483647), *to = calloc(n, sizeof *to);
    for (int64_t pass = 0; pass < 64; pass++) {
        int64_t shift = 8 * (pass % 4), starts[257] = {0};
        for (int64_t i = 0; i < n; i++) starts[((from[i] >> shift) & 255) + 1]++;
        for (int64_t i = 0; i < 256; i++) starts[i + 1] += starts[i];
        for (int64_t i = 0; i < n; i++) to[starts[(from[i] >> shift) & 255]++] = from[i];
        int32_t *sorted = to;
        to = from;
        from = sorted;
    }
    return done(weighted(from, n), from, to, 0);
}

int64_t life(int64_t n) {
    uint8_t *grid = noise(n * n, 2), *next = calloc(n * n, 1);
    for (int64_t generation = 0; generation < 200; generation++) {
        for (int64_t y = 1; y < n - 1; y++)
            for (int64_t x = 1; x < n - 1; x++) {
                uint8_t around = 0;
                for (int64_t dy = -1; dy < 2; dy++)
                    for (int64_t dx = -1; dx < 2; dx++) around += grid[(y + dy) * n + x + dx];
                uint8_t own = grid[y * n + x];
                next[y * n + x] = around == 3 || (uint8_t)(around - own) == 3;
            }
        uint8_t *finished = next;
        next = grid;
        grid = finished;
    }
    int64_t alive = 0;
    for (int64_t i = 0; i < n * n; i++) alive += grid[i];
    return done(alive, grid, next, 0);
}

int64_t moving_filter(int64_t n) {
    int64_t width = n / 1000;
    int32_t *signal = numbers(n, 1000), *taps = numbers(width, 16), *out = calloc(n - width, sizeof *out);
    for (int64_t i = 0; i < n - width; i++) {
        int32_t sum = 0;
        for (int64_t k = 0; k < width; k++) sum += signal[i + k] * taps[k];
        out[i] = sum;
    }
    return done(weighted(out, n - width), signal, taps, out);
}

int64_t heat(int64_t n) {
    double *now = calloc(n * n, sizeof *now), *next = calloc(n * n, sizeof *next);
    int32_t *first = numbers(n * n, 1000);
    for (int64_t i = 0; i < n * n; i++) now[i] = first[i];
    for (int64_t step = 0; step < 1000; step++) {
        for (int64_t y = 1; y < n - 1; y++)
            for (int64_t x = 1; x < n - 1; x++) {
                int64_t at = y * n + x;
                next[at] = 0.25 * (now[at - 1] + now[at + 1] + now[at - n] + now[at + n]);
            }
        double *finished = next;
        next = now;
        now = finished;
    }
    return done(now[n * n / 2 + n / 2] * 1e6, now, next, first);
}

int64_t row_by_column(int64_t n) {
    int32_t *a = numbers(2 * n * n, 100), *product = calloc(n * n, sizeof *product);
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < n; j++) {
            int32_t sum = 0;
            for (int64_t k = 0; k < n; k++) sum += a[i * n + k] * a[n * n + k * n + j];
            product[i * n + j] = sum;
        }
    return done(weighted(product, n * n), a, product, 0);
}

int64_t to_grey(int64_t n) {
    uint8_t *colours = noise(3 * n, 256), *grey = calloc(n, 1);
    int64_t total = 0;
    for (int64_t pass = 0; pass < 400; pass++) {
        for (int64_t i = 0; i < n; i++) {
            uint32_t sum = 77 * colours[3 * i] + 150 * colours[3 * i + 1] + 29 * colours[3 * i + 2];
            grey[i] = (sum + (uint32_t)pass) >> 8;
        }
        total += grey[pass];
    }
    return done(total, colours, grey, 0);
}

static int32_t root(int32_t *parent, int32_t at) {
    while (parent[at] != at) {
        parent[at] = parent[parent[at]];
        at = parent[at];
    }
    return at;
}

int64_t components(int64_t n) {
    int32_t *parent = calloc(n, sizeof *parent), *ends = numbers(8 * n, n);
    for (int64_t i = 0; i < n; i++) parent[i] = i;
    int64_t count = n;
    for (int64_t edge = 0; edge < 4 * n; edge++) {
        int32_t a = root(parent, ends[2 * edge]), b = root(parent, ends[2 * edge + 1]);
        if (a != b) parent[a] = b, count--;
    }
    return done(count, parent, ends, 0);
}

int64_t maze(int64_t n) {
    uint8_t *walls = noise(n * n, 4);
    int32_t *distance = calloc(n * n, sizeof *distance);
    int64_t *queue = calloc(n * n, sizeof *queue), moves[4][2] = {{0, 1}, {1, 0}, {0, -1}, {-1, 0}};
    queue[0] = n * n / 2 + n / 2;
    distance[queue[0]] = 1;
    for (int64_t head = 0, tail = 1; head < tail; head++) {
        int64_t at = queue[head];
        for (int move = 0; move < 4; move++) {
            int64_t y = at / n + moves[move][0], x = at % n + moves[move][1], to = y * n + x;
            if (y < 0 || y >= n || x < 0 || x >= n) continue;
            if (walls[to] != 0 && distance[to] == 0) {
                distance[to] = distance[at] + 1;
                queue[tail++] = to;
            }
        }
    }
    return done(weighted(distance, n * n), walls, distance, queue);
}

int64_t find_text(int64_t n) {
    uint8_t *text = noise(n, 4);
    int64_t found = 0;
    for (int64_t start = 0; start < 20; start++) {
        const uint8_t *word = text + start;
        for (int64_t i = 0; i < n - 7; i++) {
            int64_t j = 0;
            while (j < 7 && text[i + j] == word[j]) j++;
            found += j == 7;
        }
    }
    return done(found, text, 0, 0);
}
