/* The list and the map. */
#include "sim_base.h"

#include <stdlib.h>
#include <string.h>

#include "sim_fail.h"

void sim_list_insert(struct sim_list *list, size_t index, void *item)
{
    if (list->count == list->capacity) {
        list->capacity = list->capacity ? 2 * list->capacity : 4;
        void **items = realloc(list->items, list->capacity * sizeof *items);
        if (!items)
            sim_fail("out of memory");
        list->items = items;
    }
    memmove(list->items + index + 1, list->items + index, (list->count - index) * sizeof item);
    list->items[index] = item;
    list->count++;
}

void sim_list_add(struct sim_list *list, void *item)
{
    sim_list_insert(list, list->count, item);
}

static size_t index_of(const struct sim_list *list, const void *item)
{
    size_t index = 0;
    while (index < list->count && list->items[index] != item)
        index++;
    return index;
}

bool sim_list_contains(const struct sim_list *list, const void *item)
{
    return index_of(list, item) < list->count;
}

void sim_list_add_once(struct sim_list *list, void *item)
{
    if (!sim_list_contains(list, item))
        sim_list_add(list, item);
}

void sim_list_remove(struct sim_list *list, const void *item)
{
    size_t index = index_of(list, item);
    if (index == list->count)
        return;
    list->count--;
    memmove(list->items + index, list->items + index + 1, (list->count - index) * sizeof item);
}

void sim_list_assign(struct sim_list *list, const struct sim_list *from)
{
    list->count = 0;
    for (size_t i = 0; i < from->count; i++)
        sim_list_add(list, from->items[i]);
}

void sim_list_finish(struct sim_list *list)
{
    free(list->items);
    *list = (struct sim_list){0};
}

struct sim_map_entry {
    const void *key;
    void *value;
    struct sim_map_entry *next;
};

/* Returns the link to the key's entry, or the empty link at the end of its bucket. */
static struct sim_map_entry **find_link(const struct sim_map *map, const void *key)
{
    uint64_t hash = (uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    struct sim_map_entry **link = &map->buckets[hash & (map->bucket_count - 1)];
    while (*link && (*link)->key != key)
        link = &(*link)->next;
    return link;
}

static void grow(struct sim_map *map)
{
    struct sim_map old = *map;
    map->bucket_count = old.bucket_count ? 4 * old.bucket_count : 64;
    map->buckets = sim_alloc(map->bucket_count * sizeof *map->buckets);
    for (size_t i = 0; i < old.bucket_count; i++) {
        for (struct sim_map_entry *entry = old.buckets[i], *next; entry; entry = next) {
            next = entry->next;
            entry->next = NULL;
            *find_link(map, entry->key) = entry;
        }
    }
    free(old.buckets);
}

void sim_map_put(struct sim_map *map, const void *key, void *value)
{
    if (map->count == map->bucket_count)
        grow(map);
    struct sim_map_entry **link = find_link(map, key);
    if (!*link) {
        *link = sim_alloc(sizeof **link);
        (*link)->key = key;
        map->count++;
    }
    (*link)->value = value;
}

void *sim_map_get(const struct sim_map *map, const void *key)
{
    const struct sim_map_entry *entry = map->count ? *find_link(map, key) : NULL;
    return entry ? entry->value : NULL;
}

void sim_map_remove(struct sim_map *map, const void *key)
{
    if (!map->count)
        return;
    struct sim_map_entry **link = find_link(map, key), *entry = *link;
    if (!entry)
        return;
    *link = entry->next;
    free(entry);
    map->count--;
}
