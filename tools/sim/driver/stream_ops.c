/* Stream-ordered work that leaves no GPU record: host functions, words in memory, and hints. */
#include <stdlib.h>

#include "memory.h"
#include "stream.h"

CUresult sim_cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data)
{
    if (!function)
        return CUDA_ERROR_INVALID_VALUE;
    return stream_submit(stream, &(struct task){TASK_HOST, .host = {function, data}});
}

struct stream_callback {
    CUstreamCallback function;
    CUstream stream;
    void *data;
};

static void run_stream_callback(void *data)
{
    struct stream_callback *callback = data;
    callback->function(callback->stream, CUDA_SUCCESS, callback->data);
    free(callback);
}

CUresult sim_cuStreamAddCallback(CUstream handle, CUstreamCallback function, void *data,
                                 unsigned flags)
{
    CUstream stream = handle;
    TRY(stream_use(&stream));
    TRY(capture_check_not_capturing(stream));
    if (!function || flags)
        return CUDA_ERROR_INVALID_VALUE;
    struct stream_callback *callback = sim_alloc(sizeof *callback);
    *callback = (struct stream_callback){function, handle, data};
    stream_prepare(stream);
    engine_enqueue(stream->queue,
                   &(struct task){TASK_HOST, .host = {run_stream_callback, callback}}, NULL);
    return CUDA_SUCCESS;
}

bool awaited_value_is_there(const struct task *task)
{
    /* The host may be writing the word; acquire pairs with its release of what came before. */
    bool wide = task->word.bytes == sizeof(uint64_t);
    uint64_t seen = wide ? __atomic_load_n((uint64_t *)task->word.address, __ATOMIC_ACQUIRE)
                         : __atomic_load_n((uint32_t *)task->word.address, __ATOMIC_ACQUIRE);
    uint64_t value = task->word.value;
    switch (task->word.comparison & ~CU_STREAM_WAIT_VALUE_FLUSH) {
    case CU_STREAM_WAIT_VALUE_EQ:
        return seen == value;
    case CU_STREAM_WAIT_VALUE_AND:
        return seen & value;
    case CU_STREAM_WAIT_VALUE_NOR:
        return ~(seen | value) & (wide ? UINT64_MAX : UINT32_MAX);
    default:
        return wide ? (int64_t)(seen - value) >= 0 : (int32_t)(seen - value) >= 0;
    }
}

static CUresult submit_word(CUstream stream, enum task_kind kind, CUdeviceptr address,
                            uint64_t value, unsigned bytes, unsigned comparison)
{
    if (address % bytes || !memory_holds((void *)address, bytes))
        return CUDA_ERROR_INVALID_VALUE;
    return stream_submit(stream,
                         &(struct task){kind, .word = {(void *)address, value, bytes, comparison}});
}

CUresult sim_cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value,
                                    unsigned flags)
{
    return submit_word(stream, TASK_WAIT_VALUE, address, value, sizeof value, flags);
}

CUresult sim_cuStreamWaitValue64_v2(CUstream stream, CUdeviceptr address, cuuint64_t value,
                                    unsigned flags)
{
    return submit_word(stream, TASK_WAIT_VALUE, address, value, sizeof value, flags);
}

CUresult sim_cuStreamWriteValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value,
                                     unsigned flags)
{
    return submit_word(stream, TASK_WRITE_VALUE, address, value, sizeof value, 0);
}

CUresult sim_cuStreamWriteValue64_v2(CUstream stream, CUdeviceptr address, cuuint64_t value,
                                     unsigned flags)
{
    return submit_word(stream, TASK_WRITE_VALUE, address, value, sizeof value, 0);
}

static CUresult submit_memory_operation(CUstream stream, const CUstreamBatchMemOpParams *params)
{
    const struct CUstreamMemOpWaitValueParams_st *wait = &params->waitValue;
    const struct CUstreamMemOpWriteValueParams_st *write = &params->writeValue;
    switch (params->operation) {
    case CU_STREAM_MEM_OP_WAIT_VALUE_32:
        return sim_cuStreamWaitValue32_v2(stream, wait->address, wait->value, wait->flags);
    case CU_STREAM_MEM_OP_WAIT_VALUE_64:
        return sim_cuStreamWaitValue64_v2(stream, wait->address, wait->value64, wait->flags);
    case CU_STREAM_MEM_OP_WRITE_VALUE_32:
        return sim_cuStreamWriteValue32_v2(stream, write->address, write->value, write->flags);
    case CU_STREAM_MEM_OP_WRITE_VALUE_64:
        return sim_cuStreamWriteValue64_v2(stream, write->address, write->value64, write->flags);
    default:
        return stream_submit(stream, &(struct task){TASK_NOTHING});
    }
}

CUresult sim_cuStreamBatchMemOp_v2(CUstream stream, unsigned count,
                                   CUstreamBatchMemOpParams *operations, unsigned flags)
{
    for (unsigned i = 0; i < count; i++)
        TRY(submit_memory_operation(stream, &operations[i]));
    return CUDA_SUCCESS;
}

/* Managed memory is always in the host's memory here, so moving it only takes a place in line. */
static CUresult submit_managed_hint(CUstream stream, const CUdeviceptr *addresses, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (memory_locate((void *)addresses[i]).memory != SIM_MANAGED)
            return CUDA_ERROR_INVALID_VALUE;
    TRY(stream_use(&stream));
    TRY(capture_check_not_capturing(stream));
    return stream_submit(stream, &(struct task){TASK_NOTHING});
}

CUresult sim_cuMemPrefetchAsync(CUdeviceptr address, size_t bytes, CUdevice device, CUstream stream)
{
    return submit_managed_hint(stream, &address, 1);
}

CUresult sim_cuMemPrefetchAsync_v2(CUdeviceptr address, size_t bytes, CUmemLocation location,
                                   unsigned flags, CUstream stream)
{
    return submit_managed_hint(stream, &address, 1);
}

CUresult sim_cuStreamAttachMemAsync(CUstream stream, CUdeviceptr address, size_t bytes,
                                    unsigned flags)
{
    return submit_managed_hint(stream, &address, 1);
}

CUresult sim_cuMemPrefetchBatchAsync(CUdeviceptr *addresses, size_t *sizes, size_t count,
                                     CUmemLocation *locations, size_t *location_starts,
                                     size_t location_count, unsigned long long flags,
                                     CUstream stream)
{
    return submit_managed_hint(stream, addresses, count);
}

CUresult sim_cuMemDiscardBatchAsync(CUdeviceptr *addresses, size_t *sizes, size_t count,
                                    unsigned long long flags, CUstream stream)
{
    return submit_managed_hint(stream, addresses, count);
}

CUresult sim_cuMemDiscardAndPrefetchBatchAsync(CUdeviceptr *addresses, size_t *sizes, size_t count,
                                               CUmemLocation *locations, size_t *location_starts,
                                               size_t location_count, unsigned long long flags,
                                               CUstream stream)
{
    return submit_managed_hint(stream, addresses, count);
}
