/* The first pass over a Kineto file: facts go into its processes, and events into their sorters. */
#pragma once

#include "base/shared_pool.h"
#include "read/kineto/document.h"
#include "read/kineto/ranks.h"

typedef VEC(struct process *) process_list;

struct import {
    struct byte_source *source;
    const char *name; /* of the file */
    size_t window;
    struct shared_pool *pool;
    struct spill *spill;
};

/* Reads the source to its end, and adds a process for each rank in it, whose `reader` is its
 * imported_events. The message in `error` does not name the file. */
bool import_events(const struct import *import, process_list *processes, struct error *error);
