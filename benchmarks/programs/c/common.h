/* Each twin exports `run`, the example's `main`. Where the example calls @alloc, which gives zeros, its twin calls
   calloc and free, unless it says otherwise. */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static inline uint64_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return *state >> 33;
}
