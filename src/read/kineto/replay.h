/* The second pass over a Kineto file: its sorted entries become the linker's events. */
#pragma once

#include "read/kineto/importer.h"

/* False if the temporary file could not be read back. */
bool replay_events(const struct imported_events *events, struct pool *pool,
                   bool keeps_range_numbers, const struct event_sink *sink);
