/* Gives each call its operator, source line and cuDNN choice, working each context out once. */
#pragma once

#include "link/operators.h"
#include "link/sources.h"

struct attributor {
    struct pool *pool;
    struct operators operators;
    struct sources sources;
    struct map by_context;
    struct map choices; /* by plan */
};

void attributor_init(struct attributor *attributor, struct pool *pool);
void attributor_finish(struct attributor *attributor);

struct attribution attributor_get(struct attributor *attributor, const struct call *call);
