/* Sorts by a 64-bit key in linear time, for the places where qsort would be the hot spot. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct keyed_index {
    uint64_t key;
    size_t index;
};

/* Stable. */
void order_by_key(struct keyed_index *items, size_t count);
