/* The first pass over a Kineto file: facts go into the process, and events into a sorter. */
#pragma once

#include "base/shared_pool.h"
#include "read/kineto/document.h"
#include "read/kineto/sorter.h"
#include "read/process.h"

/* What the second pass needs. */
struct imported_events {
    struct sorter sorter;
    uint64_t base_time; /* added to a sorted time, modulo 2^64, it gives Unix nanoseconds */
};

/* Reads `fd` to its end. The message in `error` does not name the file. */
bool import_events(int fd, size_t window, struct shared_pool *pool, struct process *process,
                   struct imported_events *events, struct error *error);
