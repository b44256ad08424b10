/* Follows each CUDA event through its lifetime and its records, which says what a wait binds to. */
#pragma once

#include "base/vec.h"
#include "link/linked.h"

/* A zeroed one is empty. */
struct event_table {
    struct map events;       /* by handle */
    VEC(uint64_t) destroyed; /* a ring of the handles that are remembered after their end */
    size_t oldest_destroyed;
    struct map last_launches;  /* correlation IDs, by stream */
    struct map streams_seen;   /* by stream: the time up to which the host knows it finished */
    uint64_t device_seen;      /* the same for all streams */
    struct map host_functions; /* by stream: when the last was queued */
};

void event_table_finish(struct event_table *table);

/* What is known of the event that a call names, before the call takes effect. */
struct event_use event_table_look_up(const struct event_table *table,
                                     const struct linked_call *call);
/* Takes every call, in order. */
void event_table_apply(struct event_table *table, const struct linked_call *linked);

static inline bool call_names_event(const struct call *call)
{
    return call->kind >= CALL_EVENT_CREATE && call->kind <= CALL_EVENT_DESTROY && call->object;
}
