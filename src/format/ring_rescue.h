/* Moves the rings that a dead process left on tmpfs into its recording. */
#pragma once

#include "base/vec.h"
#include "format/ring_file.h"

struct ring_rescue {
    VEC(char *) paths; /* still to be looked at */
    struct ring_copy copy;
    struct bytes frame;
};

/* Lists the rings, whoever's they are. */
void ring_rescue_start(struct ring_rescue *rescue, const char *ring_folder);
/* Deals with one of them. After the last it frees everything, and returns false. */
bool ring_rescue_next(struct ring_rescue *rescue);
void ring_rescue_all(const char *ring_folder);

/* What the rings in the folder take up, whoever's they are. */
uint64_t ring_folder_usage(const char *ring_folder);
