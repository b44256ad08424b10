#include "base/map.h"

#include <stdlib.h>

#include "base/memory.h"

enum {
    SMALL_CAPACITY = 256
};

static struct map_entry *find_slot(const struct map *map, uint64_t key)
{
    size_t slot = map_home(map, key);
    while (map->entries[slot].value && map->entries[slot].key != key)
        slot = (slot + 1) & (map->capacity - 1);
    return &map->entries[slot];
}

static bool grow(struct map *map)
{
    struct map grown = {.capacity = map->capacity ? map->capacity * 2 : 16, .count = map->count};
    grown.entries = memory_zeroed(grown.capacity * sizeof *grown.entries);
    if (!grown.entries)
        return false;
    MAP_EACH(entry, map)
        *find_slot(&grown, entry->key) = *entry;
    free(map->entries);
    *map = grown;
    return true;
}

bool map_put(struct map *map, uint64_t key, uint64_t value)
{
    if (!value) {
        map_remove(map, key);
        return true;
    }
    struct map_entry *entry = map->count ? find_slot(map, key) : NULL;
    if (!entry || !entry->value) {
        /* A small map is kept emptier, since each collision there is a mispredicted branch. */
        size_t slots_per_key = map->capacity < SMALL_CAPACITY ? 8 : 2;
        if (map->count * slots_per_key >= map->capacity && !grow(map))
            return false;
        entry = find_slot(map, key);
        map->count++;
    }
    *entry = (struct map_entry){key, value};
    return true;
}

uint64_t map_remove(struct map *map, uint64_t key)
{
    if (!map->count)
        return 0;
    size_t mask = map->capacity - 1, hole = find_slot(map, key) - map->entries;
    uint64_t removed = map->entries[hole].value;
    if (!removed)
        return 0;

    /* Later entries of the same run move up, so that no probe stops early at the hole. */
    for (size_t slot = (hole + 1) & mask; map->entries[slot].value; slot = (slot + 1) & mask) {
        size_t from_home = (slot - map_home(map, map->entries[slot].key)) & mask;
        if (from_home >= ((slot - hole) & mask)) {
            map->entries[hole] = map->entries[slot];
            hole = slot;
        }
    }
    map->entries[hole].value = 0;
    map->count--;
    return removed;
}

struct map_entry *map_next(const struct map *map, const struct map_entry *after)
{
    for (size_t slot = after ? after - map->entries + 1 : 0; slot < map->capacity; slot++)
        if (map->entries[slot].value)
            return &map->entries[slot];
    return NULL;
}

void map_finish(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

void map_finish_freeing(struct map *map)
{
    MAP_EACH(entry, map)
        free(map_entry_pointer(entry));
    map_finish(map);
}
