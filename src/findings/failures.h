/* A failed call and the failures that followed it, in bounded memory. */
#pragma once

#include "findings/finding.h"

enum {
    FOLLOWERS_KEPT = 3
};

/* A zeroed one is empty. */
struct followers {
    struct follower {
        struct linked_call first;
        uint64_t count;
    } kinds[FOLLOWERS_KEPT];
    uint64_t others;
};

void followers_add(struct followers *followers, const struct linked_call *call);
/* Adds a line of evidence for each kind, beginning with `lead`. */
void followers_describe(const struct followers *followers, struct pool *pool, const char *lead,
                        struct finding *finding);

/* Adds what the driver logged during the call, if anything. */
void failure_describe_log(const struct call *call, struct pool *pool, struct finding *finding);
/* Equal for failures of the same call, in the same place and in the same way. */
uint64_t failure_key(const struct linked_call *call);
bool stack_has_module(const struct native_stack *stack, const char *prefix);
/* Whether NCCL, cuDNN, cuBLAS or NVSHMEM made the call, for reasons of its own. */
bool stack_is_inside_library(const struct native_stack *stack);
