#include "common.h"

typedef struct { uint64_t key; int64_t count; } Slot;
typedef struct { Slot *slots; int64_t size, used; } Map;

static Slot *find(Slot *slots, int64_t size, uint64_t key) {
    int64_t mask = size - 1, at = (key * 0x9e3779b97f4a7c15u >> 32) & mask;
    while (slots[at].count != 0 && slots[at].key != key) at = (at + 1) & mask;
    return &slots[at];
}

static void grow(Map *map) {
    Slot *larger = calloc(map->size * 2, sizeof *larger);
    for (int64_t i = 0; i < map->size; i++)
        if (map->slots[i].count != 0) *find(larger, map->size * 2, map->slots[i].key) = map->slots[i];
    free(map->slots);
    map->slots = larger;
    map->size *= 2;
}

static void add(Map *map, uint64_t key) {
    if (map->used * 2 >= map->size) grow(map);
    Slot *slot = find(map->slots, map->size, key);
    if (slot->count == 0) {
        slot->key = key;
        map->used++;
    }
    slot->count++;
}

static int64_t equal_pairs(const uint64_t *left, int64_t left_count, const uint64_t *right, int64_t right_count) {
    Map map = {calloc(16, sizeof(Slot)), 16, 0};
    for (int64_t i = 0; i < left_count; i++) add(&map, left[i]);
    int64_t pairs = 0;
    for (int64_t i = 0; i < right_count; i++) pairs += find(map.slots, map.size, right[i])->count;
    free(map.slots);
    return pairs;
}

int64_t run(int64_t n) {
    uint64_t *keys = calloc(2 * n, sizeof *keys), state = 1;
    for (int64_t i = 0; i < 2 * n; i++) keys[i] = next_random(&state) % (n / 4 + 1) * 1000;
    int64_t pairs = equal_pairs(keys, n, keys + n, n);
    free(keys);
    return pairs;
}
