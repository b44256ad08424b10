/* The ID that names a run and its default folder. */
#pragma once

#include <stdint.h>

enum {
    RUN_ID_SIZE = 48
};

/* Writes the UTC date and time and a few digits of `token`: 20261225-061500-3fa9. */
void run_id_format(char out[RUN_ID_SIZE], uint64_t unix_seconds, uint32_t token);
