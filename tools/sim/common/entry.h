/* What the entry points from generate/entries.py need of the driver and of the runtime. */
#pragma once

#include "sim_tracing.h"

/* Returns 0 to let the call run, or the error to refuse it with. */
int entry_begin(struct sim_call *call);

void entry_end(struct sim_call *call, int result);
