/* What the recorder can work with, and `cutrail doctor` therefore looks for. */
#pragma once

enum {
    OLDEST_CUDA_MAJOR = 12,
    NEWEST_CUDA_MAJOR = 13,
    OLDEST_PYTHON_MINOR = 10,
    NEWEST_PYTHON_MINOR = 14,
    /* Data loaders need tmpfs too, and containers get only 64 MiB of it. */
    TMPFS_LEFT_FOR_THE_JOB = 48 << 20,
    TMPFS_SHARE = 32, /* all rings together take one part in this many */
    DEFAULT_RING_SIZE = 2 << 20,
};
