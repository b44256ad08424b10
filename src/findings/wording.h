/* Phrases that several families of findings share. */
#pragma once

#include "base/pool.h"
#include "link/linked.h"

/* "1 replay", "2,000 replays" */
const char *say_count(struct pool *pool, uint64_t count, const char *noun);
/* "cudaMalloc", or "cudaStreamSynchronize in aten::item" */
const char *say_call(struct pool *pool, const struct linked_call *call);
/* "thread 4711 (pt_autograd_0)" */
const char *say_thread(struct pool *pool, const struct process *process, uint64_t thread);
