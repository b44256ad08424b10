/* Stream-ordered allocation. Pools keep nothing: each allocation is a fresh one. */
#include <stdlib.h>

#include "memory.h"
#include "stream.h"

struct CUmemPoolHandle_st {
    uint64_t attributes[CU_MEMPOOL_ATTR_USED_MEM_HIGH + 1];
};

CUresult sim_cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    *pool = handle_create(HANDLE_POOL, sizeof **pool);
    return CUDA_SUCCESS;
}

CUresult sim_cuMemPoolDestroy(CUmemoryPool pool)
{
    TRY(handle_check(pool, HANDLE_POOL));
    handle_revoke(pool);
    free(pool);
    return CUDA_SUCCESS;
}

CUresult sim_cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device)
{
    static CUmemoryPool defaults[MAX_DEVICES];
    TRY(device_check(device));
    if (!defaults[device])
        sim_cuMemPoolCreate(&defaults[device], NULL);
    *pool = defaults[device];
    return CUDA_SUCCESS;
}

static CUresult check_attribute(CUmemoryPool pool, CUmemPool_attribute attribute)
{
    TRY(handle_check(pool, HANDLE_POOL));
    return (unsigned)attribute <= CU_MEMPOOL_ATTR_USED_MEM_HIGH ? CUDA_SUCCESS
                                                                : CUDA_ERROR_INVALID_VALUE;
}

/* The attributes before the release threshold are ints. */
CUresult sim_cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    TRY(check_attribute(pool, attribute));
    if (attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        pool->attributes[attribute] = *(unsigned *)value;
    else
        pool->attributes[attribute] = *(uint64_t *)value;
    return CUDA_SUCCESS;
}

CUresult sim_cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    TRY(check_attribute(pool, attribute));
    if (attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        *(unsigned *)value = pool->attributes[attribute];
    else
        *(uint64_t *)value = pool->attributes[attribute];
    return CUDA_SUCCESS;
}

CUresult sim_cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *access, size_t count)
{
    return handle_check(pool, HANDLE_POOL);
}

CUresult sim_cuMemPoolTrimTo(CUmemoryPool pool, size_t bytes_to_keep)
{
    return handle_check(pool, HANDLE_POOL);
}

/* A captured allocation gets its address at once, and keeps it for every replay. */
CUresult sim_cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream)
{
    TRY(stream_use(&stream));
    *address = 0;
    if (!bytes)
        return CUDA_SUCCESS;
    TRY(memory_allocate((void **)address, bytes, SIM_DEVICE));
    if (stream->capture)
        capture_add(stream, CU_GRAPH_NODE_TYPE_MEM_ALLOC, &(struct task){TASK_NOTHING});
    return CUDA_SUCCESS;
}

CUresult sim_cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                     CUstream stream)
{
    TRY(handle_check(pool, HANDLE_POOL));
    return sim_cuMemAllocAsync(address, bytes, stream);
}

CUresult sim_cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    TRY(stream_use(&stream));
    if (!address)
        return CUDA_SUCCESS;
    if (memory_locate((void *)address).memory != SIM_DEVICE)
        return CUDA_ERROR_INVALID_VALUE;
    if (!stream->capture)
        return stream_submit(stream, &(struct task){TASK_FREE, .allocation = (void *)address});
    capture_add(stream, CU_GRAPH_NODE_TYPE_MEM_FREE, &(struct task){TASK_NOTHING});
    return CUDA_SUCCESS;
}
