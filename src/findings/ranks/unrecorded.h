/* Says what is not on record about a job's ranks: whole ranks, or their calls into NCCL. */
#pragma once

#include "findings/ranks/job.h"

/* "rank 3 has no recording", for a meeting that lacks some of its members. */
const char *say_absent_members(const struct job *job, const struct meeting *meeting);
/* "in cudaStreamSynchronize", "exited after cudaLaunchKernel" */
const char *say_whereabouts(struct pool *pool, const struct participant *participant);
