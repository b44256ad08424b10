/* Lists of ranks, worded so that 256 take no more room than two. */
#pragma once

#include "base/pool.h"
#include "base/vec.h"

typedef VEC(uint64_t) rank_list;

/* "rank 3", "ranks 0-6, 9". It sorts the list, which must not be empty, and drops its repeats. */
const char *say_ranks(struct pool *pool, rank_list *ranks);
