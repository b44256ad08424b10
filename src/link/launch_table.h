/* The calls whose GPU records may still come, by correlation ID, in bounded memory.
 *
 * Every call stays in a ring of recent ones for a fixed number of further calls. IDs cannot be the
 * measure, since calls that are not recorded use up most of them. A launch that is still waiting
 * then, and any graph launch, moves to a much longer queue. */
#pragma once

#include "base/map.h"
#include "link/linked.h"

struct launch {
    struct linked_call call;
    bool confirmed; /* a GPU record has come */
};

struct launch_table {
    VEC(struct launch) recent;
    uint32_t next_number; /* calls are numbered as they come */
    uint32_t *newest_in_bucket;
    VEC(struct bucket_link {
        uint64_t correlation;
        uint32_t previous;
    })
    links;                      /* one for each of `recent` */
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

/* The results are valid until the next addition. The caller fills in the call that it adds. */
struct launch *launch_table_add(struct launch_table *table, uint64_t correlation);
struct launch *launch_table_find(struct launch_table *table, uint64_t correlation);
