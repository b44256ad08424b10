/* Copies the calls that stay open from the rings into the segments, where a hang can be read
 * from another host or after the rings are gone. */
#pragma once

#include "base/vec.h"
#include "recorder/writer/definitions.h"

/* What the segments last said about one ring. */
struct long_call_note {
    uint64_t depth, innermost_start;
    uint64_t renew_at;
    uint32_t segment;
};

/* A zeroed one is ready. */
struct long_calls {
    VEC(struct long_call_note) by_ring;
};

/* Call it once the rings are drained up to `now`. It writes where `definitions` does. */
void long_calls_update(struct long_calls *calls, struct definitions *definitions, uint64_t now);
