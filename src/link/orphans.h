/* Infers the operators of GPU operations that were launched before the trace begins.
 *
 * They are the tail of the step before, so each stream's are compared, backwards, with the tails of
 * the steps that were recorded. docs/kineto.md gives the rules and how well they do. */
#pragma once

#include "base/map.h"
#include "link/linked.h"

/* A zeroed one is empty. */
struct orphans {
    VEC(struct orphaned_stream *) streams;
    struct map by_stream;
    VEC(uint64_t) step_ends;
    size_t held, remembered;
};

/* An orphan must come before the linked operations of its stream. False if there are too many. */
bool orphans_hold(struct orphans *orphans, const struct gpu_op *op);
void orphans_see_linked(struct orphans *orphans, const struct linked_op *linked);
void orphans_see_span(struct orphans *orphans, const struct span *span);

/* Gives out all that are held, inferred or not, and leaves it empty. */
void orphans_finish(struct orphans *orphans,
                    void (*emit)(void *context, const struct linked_op *op), void *context);
