/* The layouts of activity records, which come from this major's headers. */
#include <string.h>

#include "profiler.h"

size_t record_size(CUpti_ActivityKind kind)
{
    switch (kind) {
    case CUPTI_ACTIVITY_KIND_KERNEL:
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return sizeof(kernel_record);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        return sizeof(CUpti_ActivityMemcpy6);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        return sizeof(CUpti_ActivityMemcpyPtoP4);
    case CUPTI_ACTIVITY_KIND_MEMSET:
        return sizeof(CUpti_ActivityMemset4);
    case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
        return sizeof(CUpti_ActivityGraphTrace2);
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER:
    case CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API:
        return sizeof(CUpti_ActivityAPI);
    case CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION:
        return sizeof(CUpti_ActivityExternalCorrelation);
    default:
        return 0;
    }
}

/* The records of GPU work name these fields alike. */
#define PLACE_OF(operation)                                                        \
    .deviceId = (operation)->device, .contextId = (operation)->context_id,         \
    .streamId = (operation)->stream_id, .correlationId = (operation)->correlation, \
    .graphId = (operation)->graph_id

static kernel_record describe_kernel(const struct sim_operation *operation)
{
    const struct sim_work *work = operation->work;
    return (kernel_record){
        .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
        PLACE_OF(operation),
        .graphNodeId = operation->node_id,
        .name = work->stale_name ? work->stale_name : work->name,
        .gridX = work->grid[0],
        .gridY = work->grid[1],
        .gridZ = work->grid[2],
        .blockX = work->block[0],
        .blockY = work->block[1],
        .blockZ = work->block[2],
        .registersPerThread = 32,
        .dynamicSharedMemory = work->shared_bytes,
        .launchType = work->cooperative ? CUPTI_ACTIVITY_LAUNCH_TYPE_COOPERATIVE_SINGLE_DEVICE
                                        : CUPTI_ACTIVITY_LAUNCH_TYPE_REGULAR,
    };
}

static CUpti_ActivityMemcpyKind direction_of(const struct sim_work *work)
{
    enum {
        HOST,
        DEVICE,
        ARRAY
    };
    static const int sides[] = {[SIM_PAGEABLE] = HOST,
                                [SIM_PINNED] = HOST,
                                [SIM_DEVICE] = DEVICE,
                                [SIM_MANAGED] = DEVICE,
                                [SIM_ARRAY] = ARRAY};
    static const CUpti_ActivityMemcpyKind directions[3][3] = {
        {CUPTI_ACTIVITY_MEMCPY_KIND_HTOH, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
         CUPTI_ACTIVITY_MEMCPY_KIND_HTOA},
        {CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, CUPTI_ACTIVITY_MEMCPY_KIND_DTOD,
         CUPTI_ACTIVITY_MEMCPY_KIND_DTOA},
        {CUPTI_ACTIVITY_MEMCPY_KIND_ATOH, CUPTI_ACTIVITY_MEMCPY_KIND_ATOD,
         CUPTI_ACTIVITY_MEMCPY_KIND_ATOA},
    };
    int from = sides[work->from.memory], to = sides[work->to.memory];
    if (from != HOST && to != HOST && work->from.device != work->to.device)
        return CUPTI_ACTIVITY_MEMCPY_KIND_PTOP;
    return directions[from][to];
}

static void describe_copy(union record *record, const struct sim_operation *operation)
{
    const struct sim_work *work = operation->work;
    CUpti_ActivityMemcpyKind direction = direction_of(work);
    uint8_t flags = work->asynchronous ? CUPTI_ACTIVITY_FLAG_MEMCPY_ASYNC : 0;
    if (direction == CUPTI_ACTIVITY_MEMCPY_KIND_PTOP)
        record->peer_copy = (CUpti_ActivityMemcpyPtoP4){
            CUPTI_ACTIVITY_KIND_MEMCPY2,
            direction,
            work->from.memory,
            work->to.memory,
            flags,
            work->bytes,
            PLACE_OF(operation),
            .graphNodeId = operation->node_id,
            .srcDeviceId = work->from.device,
            .srcContextId = work->from.context_id,
            .dstDeviceId = work->to.device,
            .dstContextId = work->to.context_id,
        };
    else
        record->copy = (CUpti_ActivityMemcpy6){
            CUPTI_ACTIVITY_KIND_MEMCPY,
            direction,
            work->from.memory,
            work->to.memory,
            flags,
            work->bytes,
            PLACE_OF(operation),
            .graphNodeId = operation->node_id,
            .copyCount = 1,
        };
}

static CUpti_ActivityMemset4 describe_fill(const struct sim_operation *operation)
{
    const struct sim_work *work = operation->work;
    return (CUpti_ActivityMemset4){
        .kind = CUPTI_ACTIVITY_KIND_MEMSET,
        PLACE_OF(operation),
        .graphNodeId = operation->node_id,
        .value = work->value,
        .bytes = work->bytes,
        .flags = work->asynchronous ? CUPTI_ACTIVITY_FLAG_MEMSET_ASYNC : 0,
        .memoryKind = work->to.memory,
    };
}

void record_describe(union record *record, const struct sim_operation *operation)
{
    switch (operation->kind) {
    case SIM_KERNEL:
        record->kernel = describe_kernel(operation);
        break;
    case SIM_COPY:
        describe_copy(record, operation);
        break;
    case SIM_FILL:
        record->fill = describe_fill(operation);
        break;
    case SIM_GRAPH:
        record->graph = (CUpti_ActivityGraphTrace2){
            .kind = CUPTI_ACTIVITY_KIND_GRAPH_TRACE,
            PLACE_OF(operation),
            .endDeviceId = operation->device,
            .endContextId = operation->context_id,
        };
        break;
    }
}

void record_set_times(void *record, uint64_t start, uint64_t end)
{
    size_t offset;
    switch (((CUpti_Activity *)record)->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
    case CUPTI_ACTIVITY_KIND_MEMCPY:
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
    case CUPTI_ACTIVITY_KIND_MEMSET:
        offset = offsetof(kernel_record, start);
        break;
    case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
        offset = offsetof(CUpti_ActivityGraphTrace2, start);
        break;
    default:
        return;
    }
    memcpy((char *)record + offset, (uint64_t[]){start, end}, 2 * sizeof start);
}

static size_t stride_of(const CUpti_Activity *record, bool user_defined)
{
    return user_defined ? USER_DEFINED_RECORD_SIZE : record_size(record->kind);
}

CUptiResult record_next(uint8_t *buffer, size_t used, bool user_defined, CUpti_Activity **record)
{
    if (!buffer || !record)
        return CUPTI_ERROR_INVALID_PARAMETER;
    size_t offset =
        *record ? (size_t)((uint8_t *)*record - buffer) + stride_of(*record, user_defined) : 0;
    if (offset + sizeof(CUpti_Activity) > used)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    CUpti_Activity *next = (CUpti_Activity *)(buffer + offset);
    if (!record_size(next->kind))
        return CUPTI_ERROR_INVALID_KIND;
    if (offset + stride_of(next, user_defined) > used)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = next;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t validBufferSizeBytes,
                                       CUpti_Activity **record)
{
    return record_next(buffer, validBufferSizeBytes, false, record);
}
