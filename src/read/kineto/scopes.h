/* What is open on each host thread as time passes: Python functions, operators and annotations.
 * Everything must be given in the order of its start. */
#pragma once

#include "base/pool.h"
#include "read/kineto/entries.h"

struct scopes {
    struct pool *pool;
    size_t interned_at_start;
    struct map threads;
    struct map forward_stacks, older_forward_stacks; /* by sequence number */
    struct bytes built;
};

void scopes_init(struct scopes *scopes, struct pool *pool);
void scopes_finish(struct scopes *scopes);

void scopes_enter_frame(struct scopes *scopes, const struct entry *entry, uint64_t start);
/* Returns the range, with those around it as its parents. */
const struct range *scopes_enter_range(struct scopes *scopes, const struct entry *entry,
                                       uint64_t start);
struct context scopes_around_call(struct scopes *scopes, const struct entry *entry, uint64_t start);
