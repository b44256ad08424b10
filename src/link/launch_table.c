#include "link/launch_table.h"

#include "base/memory.h"

enum {
    FIRST_SLOTS = 1 << 6,
    RECENT_SLOTS = 1 << 16,
    MAX_WAITING = 1 << 19
};

void launch_table_init(struct launch_table *table,
                       void (*retired)(void *context, const struct launch *launch), void *context)
{
    *table = (struct launch_table){
        .recent = memory_zeroed(FIRST_SLOTS * sizeof *table->recent),
        .slots = FIRST_SLOTS,
        .retired = retired,
        .context = context,
    };
}

void launch_table_finish(struct launch_table *table)
{
    for (size_t i = 0; i < table->waiting.count; i++)
        table->retired(table->context,
                       &table->waiting.items[(table->oldest_waiting + i) % table->waiting.count]);
    for (size_t slot = 0; slot < table->slots; slot++)
        if (table->recent[slot].call.call.correlation)
            table->retired(table->context, &table->recent[slot]);
    free(table->recent);
    VEC_FINISH(&table->waiting);
    map_finish(&table->waiting_places);
}

static void keep_waiting(struct launch_table *table, const struct launch *launch)
{
    size_t place = table->waiting.count;
    if (place < MAX_WAITING) {
        VEC_PUSH(&table->waiting, *launch);
    } else {
        place = table->oldest_waiting;
        table->oldest_waiting = (place + 1) % MAX_WAITING;
        struct launch *oldest = &table->waiting.items[place];
        table->newest_retired = oldest->call.call.correlation;
        if (map_get(&table->waiting_places, table->newest_retired) == place + 1)
            map_remove(&table->waiting_places, table->newest_retired);
        table->retired(table->context, oldest);
        *oldest = *launch;
    }
    map_put(&table->waiting_places, launch->call.call.correlation, place + 1);
}

/* Nothing says how many records a graph launch will have, or whether an unknown call has any. */
static bool may_get_records(const struct launch *launch)
{
    const struct linked_call *call = &launch->call;
    if (call->call.kind == CALL_GRAPH_LAUNCH || call->call.kind == CALL_OTHER)
        return call->call.correlation && !(call->call.flags & CALL_EMPTY);
    return call->submits && !launch->confirmed;
}

static struct launch *slot_of(const struct launch_table *table, uint64_t correlation)
{
    return &table->recent[correlation & (table->slots - 1)];
}

/* The table starts small, since a trace may have hundreds of processes with few calls. */
static void grow(struct launch_table *table)
{
    struct launch *old = table->recent, *end = old + table->slots;
    table->slots *= 4;
    table->recent = memory_zeroed(table->slots * sizeof *table->recent);
    for (const struct launch *launch = old; launch < end; launch++)
        if (launch->call.call.correlation)
            *slot_of(table, launch->call.call.correlation) = *launch;
    free(old);
}

struct launch *launch_table_add(struct launch_table *table, const struct linked_call *call)
{
    while (table->slots < RECENT_SLOTS &&
           slot_of(table, call->call.correlation)->call.call.correlation)
        grow(table);
    struct launch *slot = slot_of(table, call->call.correlation);
    /* The table is larger than the nearest caches, and IDs mostly count up by one. */
    const char *soon = (const char *)slot_of(table, call->call.correlation + 4);
    for (size_t offset = 0; offset < sizeof *slot; offset += 64)
        __builtin_prefetch(soon + offset, 1);
    if (may_get_records(slot))
        keep_waiting(table, slot);
    slot->call = *call;
    slot->confirmed = false;
    return slot;
}

struct launch *launch_table_find(struct launch_table *table, uint64_t correlation)
{
    struct launch *slot = slot_of(table, correlation);
    if (correlation && slot->call.call.correlation == correlation)
        return slot;
    uint64_t place = map_get(&table->waiting_places, correlation);
    return place ? &table->waiting.items[place - 1] : NULL;
}
