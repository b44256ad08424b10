/* Runs a helper that may crash or hang, as one that touches a sick driver can. */
#pragma once

#include "base/pool.h"

struct outcome {
    const char *output;  /* of both streams */
    const char *trouble; /* NULL if it exited with zero */
};

struct outcome subprocess_run(struct pool *pool, const char *const *command, unsigned seconds);
/* The rest of the first line of its output that begins "key=", or NULL. */
const char *outcome_value(struct pool *pool, const struct outcome *outcome, const char *key);
