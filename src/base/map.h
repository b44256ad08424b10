/* A hash map from 64-bit keys to nonzero values or pointers. A zeroed one is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t key;
    uint64_t value; /* zero in a free slot */
};

struct map {
    struct map_entry *entries;
    size_t capacity; /* zero or a power of two */
    size_t count;
};

/* The map must not change during the loop. */
#define MAP_EACH(entry, map) \
    for (struct map_entry *entry = map_next(map, NULL); entry; entry = map_next(map, entry))

static inline size_t map_home(const struct map *map, uint64_t key)
{
    return (((key ^ (key >> 32)) * 0x9e3779b97f4a7c15ULL) >> 32) & (map->capacity - 1);
}

/* Zero if the key is absent. */
static inline uint64_t map_get(const struct map *map, uint64_t key)
{
    if (!map->count)
        return 0;
    size_t slot = map_home(map, key);
    while (map->entries[slot].value && map->entries[slot].key != key)
        slot = (slot + 1) & (map->capacity - 1);
    return map->entries[slot].value;
}

/* False if there was no memory for a new key. A zero value removes the key. */
bool map_put(struct map *map, uint64_t key, uint64_t value);
/* Returns the value that the key had. */
uint64_t map_remove(struct map *map, uint64_t key);
struct map_entry *map_next(const struct map *map, const struct map_entry *after);
/* Leaves an empty map that can be used again. */
void map_finish(struct map *map);
/* The same for a map that owns its values, which came from malloc. */
void map_finish_freeing(struct map *map);

static inline void *map_entry_pointer(const struct map_entry *entry)
{
    return (void *)(uintptr_t)entry->value;
}

static inline void *map_get_pointer(const struct map *map, uint64_t key)
{
    return (void *)(uintptr_t)map_get(map, key);
}

static inline bool map_put_pointer(struct map *map, uint64_t key, const void *value)
{
    return map_put(map, key, (uintptr_t)value);
}

static inline void *map_remove_pointer(struct map *map, uint64_t key)
{
    return (void *)(uintptr_t)map_remove(map, key);
}
