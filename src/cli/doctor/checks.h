/* Each check of `cutrail doctor`: what it found, and how to mend that. */
#pragma once

#include "cli/doctor/trial.h"

enum health {
    HEALTHY,
    IMPAIRED, /* a job is recorded, but less well */
    BROKEN,
    UNCHECKED
};

struct diagnosis {
    enum health health;
    const char *found;
    const char *remedy; /* there is one for all that is impaired or broken */
};

struct examination {
    struct pool pool;
    const char *python_command;
    struct trial built_in, python;
};

/* These look at the environment, so they come before a trial changes it. */
struct diagnosis check_rival(struct pool *pool);
struct diagnosis check_tmpfs(struct pool *pool);
struct diagnosis check_output_folder(struct pool *pool);

/* These look at the trials. */
struct diagnosis check_settings(struct examination *examination);
struct diagnosis check_driver(struct examination *examination);
struct diagnosis check_device(struct examination *examination);
struct diagnosis check_cupti(struct examination *examination);
struct diagnosis check_links(struct examination *examination);
struct diagnosis check_python(struct examination *examination);
struct diagnosis check_pytorch(struct examination *examination);
