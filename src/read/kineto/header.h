/* The members beside a trace's events: its clock, rank, devices and library versions. */
#pragma once

#include "read/kineto/values.h"

struct header {
    int64_t base_time;
    bool is_kineto; /* there are signs of that, even if it has no work in it */
};

void header_read_member(struct header *header, struct values *values, struct process *process,
                        struct token key, struct token value);
