/* The tiny CUDA job that `cutrail doctor` records. It needs only the driver. */
#pragma once

#define TRIAL_JOB_ARGUMENT "trial-job"

enum {
    TRIAL_KERNELS = 3,
    /* With a fill and a copy. */
    TRIAL_OPERATIONS = TRIAL_KERNELS + 2
};

/* Prints driver=VERSION and devices=COUNT as far as it gets, then perhaps failed=CAUSE. */
int trial_job_main(void);
