/* The set of live handles, so that a stale or foreign one is refused and never followed. */
#include "driver.h"

static struct sim_map live;

void *handle_create(enum handle_type type, size_t bytes)
{
    void *handle = sim_alloc(bytes);
    sim_map_put(&live, handle, (void *)(uintptr_t)type);
    return handle;
}

bool handle_is(const void *handle, enum handle_type type)
{
    return (uintptr_t)sim_map_get(&live, handle) == type;
}

CUresult handle_check(const void *handle, enum handle_type type)
{
    if (handle && handle_is(handle, type))
        return CUDA_SUCCESS;
    switch (type) {
    case HANDLE_CONTEXT:
        return CUDA_ERROR_INVALID_CONTEXT;
    case HANDLE_GRAPH:
    case HANDLE_NODE:
    case HANDLE_EXEC:
    case HANDLE_POOL:
        return CUDA_ERROR_INVALID_VALUE;
    default:
        return CUDA_ERROR_INVALID_HANDLE;
    }
}

void handle_revoke(const void *handle)
{
    sim_map_remove(&live, handle);
}
