/* A task is one thing that a stream can do. It is either queued on the GPU or held by a node. */
#pragma once

#include "driver.h"

enum task_kind {
    TASK_KERNEL = SIM_KERNEL,
    TASK_COPY = SIM_COPY,
    TASK_FILL = SIM_FILL,
    TASK_GRAPH_END = SIM_GRAPH,
    TASK_GRAPH_START,
    TASK_NOTHING,
    TASK_HOST,
    TASK_REACH,  /* reaches a milestone */
    TASK_AWAIT,  /* waits for a milestone */
    TASK_RECORD, /* in graphs only: becomes TASK_REACH at each launch */
    TASK_WAIT,   /* in graphs only: becomes TASK_AWAIT at each launch */
    TASK_WRITE_VALUE,
    TASK_WAIT_VALUE,
    TASK_FREE,
};

/* A box of memory: rows of `pitch` bytes, in slices of `slice_pitch` bytes. */
struct region {
    char *base;
    size_t pitch;
    size_t slice_pitch;
};

struct extent {
    size_t width; /* in bytes */
    size_t height;
    size_t depth;
};

struct task {
    enum task_kind kind;
    struct sim_work work;
    uint64_t duration;
    const char *origin;
    union {
        struct {
            CUfunction function;
            enum kernel_fate fate;
            simgpu_gate is_open;
            void *gate_argument;
        } kernel;
        struct {
            struct region from;
            struct region to;
            struct extent extent;
            unsigned element_bytes; /* of a fill's value */
            const bool *flag;       /* what a copy of one byte delivers in its place, or NULL */
            char *staged;           /* owned copy of a pageable source */
        } transfer;
        struct {
            CUhostFn function;
            void *data;
        } host;
        struct {
            void *address;
            uint64_t value;
            unsigned bytes;
            unsigned comparison;
        } word;
        struct milestone *milestone; /* an owned reference */
        CUevent event;
        void *allocation;
    };
};

/* launch.c */

/* The label that simgpu_set_origin gave this thread. */
const char *current_origin(void);
/* The value of the flag that this thread's last two kernels left, once; or NULL. */
const bool *take_flag(void);
CUresult kernel_task_init(struct task *task, const CUDA_KERNEL_NODE_PARAMS *params);

/* copy.c */

CUresult copy_task_init(struct task *task, const CUDA_MEMCPY3D *params);
/* Like fill_perform, returns false if the memory has been freed. */
bool copy_perform(const struct task *task);

/* fill.c */

CUresult fill_task_init(struct task *task, const CUDA_MEMSET_NODE_PARAMS *params);
bool fill_perform(const struct task *task);

/* stream_ops.c */

bool awaited_value_is_there(const struct task *task);
