/* A binary heap of pointers. Zero it and set `precedes`. */
#pragma once

#include "base/vec.h"

struct heap {
    bool (*precedes)(const void *a, const void *b);
    VEC(void *) slots;
};

static inline void heap_push(struct heap *heap, void *item)
{
    size_t place = heap->slots.count;
    if (!VEC_PUSH(&heap->slots, item))
        return;
    void **slots = heap->slots.items;
    for (; place && heap->precedes(item, slots[(place - 1) / 2]); place = (place - 1) / 2)
        slots[place] = slots[(place - 1) / 2];
    slots[place] = item;
}

/* The item that precedes all others, or NULL. */
static inline void *heap_first(const struct heap *heap)
{
    return heap->slots.count ? heap->slots.items[0] : NULL;
}

static inline void *heap_pop(struct heap *heap)
{
    if (!heap->slots.count)
        return NULL;
    void **slots = heap->slots.items;
    size_t count = --heap->slots.count, place = 0;
    void *first = slots[0], *moved = slots[count];
    for (size_t child; (child = 2 * place + 1) < count; place = child) {
        child += child + 1 < count && heap->precedes(slots[child + 1], slots[child]);
        if (!heap->precedes(slots[child], moved))
            break;
        slots[place] = slots[child];
    }
    slots[place] = moved;
    return first;
}

static inline void heap_finish(struct heap *heap)
{
    VEC_FINISH(&heap->slots);
}
