/* Copies the first call to fail in each way into the head file, which the disk cap never deletes.
 */
#pragma once

#include "recorder/writer/definitions.h"

/* Zero it and set `write`. */
struct first_failures {
    void (*write)(const struct record *record);
    struct map kinds;   /* by function and result */
    struct map written; /* definitions, by ID */
};

/* `segment` is the number of the one that gets the call itself. */
void first_failures_see(struct first_failures *failures, const struct definitions *definitions,
                        const struct call_record *call, unsigned segment);
