/* Gives new frames their function's name, so that a recording reads on another machine. */
#pragma once

#include "base/bytes.h"
#include "base/map.h"
#include "format/ring.h"

struct frame_names {
    struct map modules; /* by ID: the blob of its record */
    struct map offsets; /* by frame ID: one more than the name's place in `texts` */
    struct bytes texts;
};

/* Looks up `taken` and all frames that the cursors hold. One pass over a symbol table serves them
 * all. */
void frame_names_prepare(struct frame_names *names, const struct record *taken,
                         const struct ring_cursor *cursors, size_t count, uint64_t until);
/* Points a frame record's blob at its name. */
void frame_names_attach(const struct frame_names *names, struct record *frame);
