/* Spreads independent jobs over a few threads. */
#pragma once

#include <stddef.h>

/* How many threads are worth using: the CPUs that this process may run on, up to a few. */
size_t parallel_width(void);

struct parallel_jobs {
    size_t count;
    void *context;
    void (*run)(void *context, size_t index);
    /* May be NULL. It follows each job, on any thread, but never on two at once. */
    void (*finished)(void *context, size_t done);
};

/* Returns when all have run. The caller's thread takes part, so it works if no other can start. */
void parallel_run(const struct parallel_jobs *jobs);
