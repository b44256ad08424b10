/* Every way to copy. Each is reduced to a copy of a box between two ends. */
#include <string.h>

#include "memory.h"
#include "stream.h"

#define COPY_SETUP_NS 1200
#define DEVICE_BYTES_PER_NS 1000
#define BUS_BYTES_PER_NS 25

/* One end of a copy, as the caller describes it. */
struct end {
    CUmemorytype type;
    const void *host;
    CUdeviceptr device;
    CUarray array;
    size_t x, y, z;
    size_t pitch, height;
};

/* The 2D, 3D and peer structures name their common fields alike. */
#define FLAT_END(params, side)                                        \
    .type = (params)->side##MemoryType, .host = (params)->side##Host, \
    .device = (params)->side##Device, .array = (params)->side##Array, \
    .x = (params)->side##XInBytes, .y = (params)->side##Y, .pitch = (params)->side##Pitch
#define END_2D(params, side) ((struct end){FLAT_END(params, side)})
#define END_3D(params, side) \
    ((struct end){FLAT_END(params, side), .z = (params)->side##Z, .height = (params)->side##Height})

enum timing {
    SYNCHRONOUS,
    ASYNCHRONOUS,
};

static struct end host(const void *address)
{
    return (struct end){CU_MEMORYTYPE_HOST, .host = address};
}

static struct end device(CUdeviceptr address)
{
    return (struct end){CU_MEMORYTYPE_DEVICE, .device = address};
}

static struct end unified(CUdeviceptr address)
{
    return (struct end){CU_MEMORYTYPE_UNIFIED, .device = address};
}

static struct end array(CUarray handle, size_t offset)
{
    return (struct end){CU_MEMORYTYPE_ARRAY, .array = handle, .x = offset};
}

static struct extent line(size_t bytes)
{
    return (struct extent){bytes, 1, 1};
}

static CUresult resolve(const struct end *end, const struct extent *extent, struct region *region,
                        struct sim_location *location)
{
    if (end->type == CU_MEMORYTYPE_ARRAY) {
        TRY(handle_check(end->array, HANDLE_ARRAY));
        *region = end->array->region;
    } else {
        region->base = end->type == CU_MEMORYTYPE_HOST ? (char *)end->host : (char *)end->device;
        region->pitch = end->pitch ? end->pitch : extent->width;
        region->slice_pitch = region->pitch * (end->height ? end->height : extent->height);
    }
    if (!region->base)
        return CUDA_ERROR_INVALID_VALUE;
    region->base += end->z * region->slice_pitch + end->y * region->pitch + end->x;
    *location = memory_locate(region->base);
    bool may_be_pageable = end->type == CU_MEMORYTYPE_HOST || end->type == CU_MEMORYTYPE_UNIFIED;
    if (location->memory == SIM_PAGEABLE ? may_be_pageable : memory_holds_region(region, extent))
        return CUDA_SUCCESS;
    return logged(CUDA_ERROR_INVALID_VALUE, "The copy reaches outside its allocation");
}

static bool is_on_host(const struct sim_location *location)
{
    return location->memory == SIM_PAGEABLE || location->memory == SIM_PINNED;
}

static uint64_t duration_of(const struct sim_work *work)
{
    bool local =
        !is_on_host(&work->from) && !is_on_host(&work->to) && work->from.device == work->to.device;
    return COPY_SETUP_NS + work->bytes / (local ? DEVICE_BYTES_PER_NS : BUS_BYTES_PER_NS);
}

static CUresult task_init(struct task *task, struct end to, struct end from, struct extent extent)
{
    *task = (struct task){
        .kind = TASK_COPY,
        .work = {.bytes = extent.width * extent.height * extent.depth, .asynchronous = true},
        .origin = current_origin(),
        .transfer = {.extent = extent},
    };
    if (!task->work.bytes)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(resolve(&from, &extent, &task->transfer.from, &task->work.from));
    TRY(resolve(&to, &extent, &task->transfer.to, &task->work.to));
    task->duration = duration_of(&task->work);
    return CUDA_SUCCESS;
}

CUresult copy_task_init(struct task *task, const CUDA_MEMCPY3D *params)
{
    return task_init(task, END_3D(params, dst), END_3D(params, src),
                     (struct extent){params->WidthInBytes, params->Height, params->Depth});
}

static void move_bytes(const struct region *to, const struct region *from,
                       const struct extent *extent)
{
    for (size_t z = 0; z < extent->depth; z++)
        for (size_t y = 0; y < extent->height; y++)
            memmove(to->base + z * to->slice_pitch + y * to->pitch,
                    from->base + z * from->slice_pitch + y * from->pitch, extent->width);
}

static bool moves_bytes(const struct task *task)
{
    return task->work.bytes <= (uint64_t)sim_switch_number(SIMGPU_COPY_LIMIT);
}

bool copy_perform(const struct task *task)
{
    const struct region *from = &task->transfer.from, *to = &task->transfer.to;
    const struct extent *extent = &task->transfer.extent;
    if ((task->work.from.memory != SIM_PAGEABLE && !memory_holds_region(from, extent)) ||
        (task->work.to.memory != SIM_PAGEABLE && !memory_holds_region(to, extent)))
        return false;
    if (task->transfer.flag)
        *to->base = *task->transfer.flag;
    else if (moves_bytes(task))
        move_bytes(to, from, extent);
    return true;
}

/* The caller may reuse a pageable source as soon as the call returns. */
static void stage_source(struct task *task)
{
    const struct extent *extent = &task->transfer.extent;
    struct region staged = {sim_alloc(task->work.bytes), extent->width,
                            extent->width * extent->height};
    move_bytes(&staged, &task->transfer.from, extent);
    task->transfer.from = staged;
    task->transfer.staged = staged.base;
}

static CUresult copy(struct end to, struct end from, struct extent extent, CUstream stream,
                     enum timing timing)
{
    TRY(stream_use(&stream));
    if (!extent.width || !extent.height || !extent.depth)
        return CUDA_SUCCESS;
    struct task task;
    TRY(task_init(&task, to, from, extent));
    if (timing == SYNCHRONOUS) {
        task.work.asynchronous = false;
        TRY(capture_check_not_capturing(stream));
        TRY(capture_check_unsafe_call());
    }
    if (stream->capture)
        return stream_submit(stream, &task);

    if (task.work.bytes == 1 && is_on_host(&task.work.to))
        task.transfer.flag = take_flag();
    if (task.work.from.memory == SIM_PAGEABLE && moves_bytes(&task))
        stage_source(&task);
    stream_prepare(stream);
    engine_enqueue(stream->queue, &task, NULL);
    bool involves_host = is_on_host(&task.work.from) || is_on_host(&task.work.to);
    if (task.work.to.memory == SIM_PAGEABLE || (timing == SYNCHRONOUS && involves_host))
        return engine_wait_for_queue(stream->queue);
    return CUDA_SUCCESS;
}

CUresult sim_cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    return copy(unified(to), unified(from), line(bytes), NULL, SYNCHRONOUS);
}

CUresult sim_cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    return copy(unified(to), unified(from), line(bytes), stream, ASYNCHRONOUS);
}

CUresult sim_cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t bytes)
{
    return copy(device(to), host(from), line(bytes), NULL, SYNCHRONOUS);
}

CUresult sim_cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t bytes, CUstream stream)
{
    return copy(device(to), host(from), line(bytes), stream, ASYNCHRONOUS);
}

CUresult sim_cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t bytes)
{
    return copy(host(to), device(from), line(bytes), NULL, SYNCHRONOUS);
}

CUresult sim_cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    return copy(host(to), device(from), line(bytes), stream, ASYNCHRONOUS);
}

CUresult sim_cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    return copy(device(to), device(from), line(bytes), NULL, SYNCHRONOUS);
}

CUresult sim_cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    return copy(device(to), device(from), line(bytes), stream, ASYNCHRONOUS);
}

CUresult sim_cuMemcpyPeer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                          CUcontext from_context, size_t bytes)
{
    return copy(device(to), device(from), line(bytes), NULL, SYNCHRONOUS);
}

CUresult sim_cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                               CUcontext from_context, size_t bytes, CUstream stream)
{
    return copy(device(to), device(from), line(bytes), stream, ASYNCHRONOUS);
}

CUresult sim_cuMemcpyHtoA_v2(CUarray to, size_t offset, const void *from, size_t bytes)
{
    return copy(array(to, offset), host(from), line(bytes), NULL, SYNCHRONOUS);
}

CUresult sim_cuMemcpyHtoAAsync_v2(CUarray to, size_t offset, const void *from, size_t bytes,
                                  CUstream stream)
{
    return copy(array(to, offset), host(from), line(bytes), stream, ASYNCHRONOUS);
}

CUresult sim_cuMemcpyAtoH_v2(void *to, CUarray from, size_t offset, size_t bytes)
{
    return copy(host(to), array(from, offset), line(bytes), NULL, SYNCHRONOUS);
}

CUresult sim_cuMemcpyAtoHAsync_v2(void *to, CUarray from, size_t offset, size_t bytes,
                                  CUstream stream)
{
    return copy(host(to), array(from, offset), line(bytes), stream, ASYNCHRONOUS);
}

CUresult sim_cuMemcpyDtoA_v2(CUarray to, size_t offset, CUdeviceptr from, size_t bytes)
{
    return copy(array(to, offset), device(from), line(bytes), NULL, SYNCHRONOUS);
}

CUresult sim_cuMemcpyAtoD_v2(CUdeviceptr to, CUarray from, size_t offset, size_t bytes)
{
    return copy(device(to), array(from, offset), line(bytes), NULL, SYNCHRONOUS);
}

CUresult sim_cuMemcpyAtoA_v2(CUarray to, size_t to_offset, CUarray from, size_t from_offset,
                             size_t bytes)
{
    return copy(array(to, to_offset), array(from, from_offset), line(bytes), NULL, SYNCHRONOUS);
}

static CUresult copy_2d(const CUDA_MEMCPY2D *params, CUstream stream, enum timing timing)
{
    struct extent extent = {params->WidthInBytes, params->Height, 1};
    return copy(END_2D(params, dst), END_2D(params, src), extent, stream, timing);
}

CUresult sim_cuMemcpy2D_v2(const CUDA_MEMCPY2D *params)
{
    return copy_2d(params, NULL, SYNCHRONOUS);
}

CUresult sim_cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D *params)
{
    return copy_2d(params, NULL, SYNCHRONOUS);
}

CUresult sim_cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *params, CUstream stream)
{
    return copy_2d(params, stream, ASYNCHRONOUS);
}

static CUresult copy_3d(const CUDA_MEMCPY3D *params, CUstream stream, enum timing timing)
{
    struct extent extent = {params->WidthInBytes, params->Height, params->Depth};
    return copy(END_3D(params, dst), END_3D(params, src), extent, stream, timing);
}

CUresult sim_cuMemcpy3D_v2(const CUDA_MEMCPY3D *params)
{
    return copy_3d(params, NULL, SYNCHRONOUS);
}

CUresult sim_cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D *params, CUstream stream)
{
    return copy_3d(params, stream, ASYNCHRONOUS);
}

static CUresult copy_3d_peer(const CUDA_MEMCPY3D_PEER *params, CUstream stream, enum timing timing)
{
    struct extent extent = {params->WidthInBytes, params->Height, params->Depth};
    return copy(END_3D(params, dst), END_3D(params, src), extent, stream, timing);
}

CUresult sim_cuMemcpy3DPeer(const CUDA_MEMCPY3D_PEER *params)
{
    return copy_3d_peer(params, NULL, SYNCHRONOUS);
}

CUresult sim_cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER *params, CUstream stream)
{
    return copy_3d_peer(params, stream, ASYNCHRONOUS);
}

static CUresult check_batch_stream(CUstream *stream)
{
    TRY(stream_use(stream));
    TRY(capture_check_not_capturing(*stream));
    return stream_is_legacy(*stream) ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult sim_cuMemcpyBatchAsync_v2(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                                   CUmemcpyAttributes *attributes, size_t *attribute_starts,
                                   size_t attribute_count, CUstream stream)
{
    TRY(check_batch_stream(&stream));
    for (size_t i = 0; i < count; i++)
        TRY(sim_cuMemcpyAsync(to[i], from[i], sizes[i], stream));
    return CUDA_SUCCESS;
}

CUresult sim_cuMemcpyBatchAsync(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                                CUmemcpyAttributes *attributes, size_t *attribute_starts,
                                size_t attribute_count, size_t *failed_index, CUstream stream)
{
    if (failed_index)
        *failed_index = SIZE_MAX;
    return sim_cuMemcpyBatchAsync_v2(to, from, sizes, count, attributes, attribute_starts,
                                     attribute_count, stream);
}

static struct end batch_end(const CUmemcpy3DOperand *operand)
{
    if (operand->type != CU_MEMCPY_OPERAND_TYPE_POINTER)
        sim_fail("arrays in a batch of copies are not simulated");
    return (struct end){CU_MEMORYTYPE_UNIFIED, .device = operand->op.ptr.ptr,
                        .pitch = operand->op.ptr.rowLength, .height = operand->op.ptr.layerHeight};
}

CUresult sim_cuMemcpy3DBatchAsync_v2(size_t count, CUDA_MEMCPY3D_BATCH_OP *copies,
                                     unsigned long long flags, CUstream stream)
{
    TRY(check_batch_stream(&stream));
    for (const CUDA_MEMCPY3D_BATCH_OP *one = copies; one < copies + count; one++) {
        struct extent extent = {one->extent.width, one->extent.height, one->extent.depth};
        TRY(copy(batch_end(&one->dst), batch_end(&one->src), extent, stream, ASYNCHRONOUS));
    }
    return CUDA_SUCCESS;
}

CUresult sim_cuMemcpy3DBatchAsync(size_t count, CUDA_MEMCPY3D_BATCH_OP *copies,
                                  size_t *failed_index, unsigned long long flags, CUstream stream)
{
    if (failed_index)
        *failed_index = SIZE_MAX;
    return sim_cuMemcpy3DBatchAsync_v2(count, copies, flags, stream);
}
