#include "base/order.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum {
    DIGIT_BITS = 10,
    DIGITS = 1 << DIGIT_BITS
};

static void order_by_digit(const struct keyed_index *from, struct keyed_index *to, size_t count,
                           uint64_t least, unsigned shift)
{
    size_t places[DIGITS] = {0};
    for (size_t i = 0; i < count; i++)
        places[(from[i].key - least) >> shift & (DIGITS - 1)]++;
    for (size_t digit = 0, before = 0; digit < DIGITS; digit++) {
        size_t these = places[digit];
        places[digit] = before;
        before += these;
    }
    for (size_t i = 0; i < count; i++)
        to[places[(from[i].key - least) >> shift & (DIGITS - 1)]++] = from[i];
}

void order_by_key(struct keyed_index *items, size_t count)
{
    uint64_t least = UINT64_MAX, most = 0;
    bool sorted = true;
    for (size_t i = 0; i < count; i++) {
        sorted &= items[i].key >= most;
        least = items[i].key < least ? items[i].key : least;
        most = items[i].key > most ? items[i].key : most;
    }
    if (sorted)
        return;
    struct keyed_index *spare = memory_resize(NULL, count * sizeof *spare), *from = items,
                       *to = spare;
    for (unsigned shift = 0; shift < 64 && (most - least) >> shift; shift += DIGIT_BITS) {
        order_by_digit(from, to, count, least, shift);
        to = from;
        from = from == items ? spare : items;
    }
    if (from != items)
        memcpy(items, from, count * sizeof *items);
    free(spare);
}
