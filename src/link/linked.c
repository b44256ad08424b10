#include "link/linked.h"

const char *operator_kind_name(enum operator_kind kind)
{
    return (const char *[]){"framework", "range", "library", "function"}[kind];
}

const char *unlinked_reason_name(enum unlinked_reason reason)
{
    return (const char *[]){"before-window", "late",           "launch-lost",
                            "device-launch", "no-correlation", "no-launch"}[reason];
}

const char *capture_mode_name(enum capture_mode mode)
{
    return (const char *[]){"global", "thread_local", "relaxed"}[mode];
}

const char *capture_state_name(enum capture_state state)
{
    return (const char *[]){"none", "active", "invalidated"}[state];
}

const char *gpu_op_kind_name(enum gpu_op_kind kind)
{
    return (const char *[]){"kernel", "copy", "fill", "graph"}[kind - GPU_KERNEL];
}

const char *process_end_name(enum process_end end)
{
    return (const char *[]){"clean", "unclean", "running"}[end];
}
