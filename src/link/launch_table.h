/* The calls whose GPU records may still come, by correlation ID, in bounded memory.
 *
 * Every call stays among the recent ones until a later ID takes its slot. A launch that is still
 * waiting then, and any graph launch, moves to a much longer queue. */
#pragma once

#include "base/map.h"
#include "link/linked.h"

struct launch {
    struct linked_call call;
    bool confirmed; /* a GPU record has come */
};

struct launch_table {
    struct launch *recent;
    size_t slots;               /* a power of two */
    VEC(struct launch) waiting; /* a ring, once it is full */
    size_t oldest_waiting;
    struct map waiting_places; /* one more than the index */
    uint64_t newest_retired;   /* of the launches that were given up on */
    void (*retired)(void *context, const struct launch *launch);
    void *context;
};

void launch_table_init(struct launch_table *table,
                       void (*retired)(void *context, const struct launch *launch), void *context);
/* Retires everything. */
void launch_table_finish(struct launch_table *table);

/* The results are valid until the next addition. */
struct launch *launch_table_add(struct launch_table *table, const struct linked_call *call);
struct launch *launch_table_find(struct launch_table *table, uint64_t correlation);
