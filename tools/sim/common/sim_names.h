/* Tables of names that generate/names.py takes from NVIDIA's headers, and CUDA's error texts. */
#pragma once

/* A table ends with a NULL name. */
struct sim_name {
    int value;
    const char *name;
};

/* Returns NULL if the table lacks the value. */
const char *sim_name_of(const struct sim_name *table, int value);

/* Describes an error code that the driver and the runtime share, or returns NULL. */
const char *sim_error_text(int code);
