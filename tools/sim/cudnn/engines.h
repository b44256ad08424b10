/* The engines that can solve a problem, and the kernels that each one launches. */
#pragma once

#include "problem.h"
#include "work.h"

enum technique {
    CLUSTERED,   /* tensor cores, launched in clusters after clearing a semaphore */
    TILED,       /* tensor cores, one kernel */
    SPLIT_K,     /* tensor cores, then a kernel that adds up partial sums */
    COMPILED,    /* tensor cores, generated when the plan is finalised */
    PRECOMPUTED, /* any type, after a kernel that tabulates offsets */
    ATOMIC,      /* any type, adding up in no fixed order */
    PLAIN,       /* any type, with no workspace */
};

enum {
    MAX_KNOBS = 6
};

struct knob {
    cudnnBackendKnobType_t type;
    int64_t value;
};

/* An engine with one choice of knobs, or a legacy algorithm. */
struct engine {
    enum operation operation;
    unsigned width; /* of the elements that it takes, in bytes; 0 for any */
    int index;
    enum technique technique;
    double speed; /* 1 is the best that the device can do */
    size_t knob_count;
    struct knob knobs[MAX_KNOBS];
    int since; /* the first version to have it */
};

/* Each returns the one after `previous` that can solve the problem, in the order of the
 * heuristics, or NULL. Start with NULL. */
const struct engine *next_engine(const struct problem *problem, const struct engine *previous);
const struct engine *next_algorithm(const struct problem *problem, const struct engine *previous);

/* One more than the highest index that an engine can have. */
int64_t engine_index_limit(enum operation operation);

bool uses_tensor_cores(const struct engine *engine);
size_t engine_workspace(const struct engine *engine, const struct problem *problem);

/* Leaves the work's origin for the caller to fill in. */
struct sim_work engine_work(const struct engine *engine, const struct problem *problem);
