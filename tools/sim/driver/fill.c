/* Every way to fill memory. Even the calls without Async return before the GPU is done. */
#include <string.h>

#include "memory.h"
#include "stream.h"

#define FILL_SETUP_NS 1000
#define FILL_BYTES_PER_NS 2000

CUresult fill_task_init(struct task *task, const CUDA_MEMSET_NODE_PARAMS *params)
{
    unsigned element_bytes = params->elementSize;
    struct region region = {(char *)params->dst, params->pitch};
    struct extent extent = {params->width * element_bytes, params->height, 1};
    uint64_t bytes = extent.width * extent.height;
    if (!bytes || (element_bytes != 1 && element_bytes != 2 && element_bytes != 4) ||
        !memory_holds_region(&region, &extent))
        return logged(CUDA_ERROR_INVALID_VALUE, "The fill does not fit its allocation");
    *task = (struct task){
        .kind = TASK_FILL,
        .work = {.value = params->value,
                 .bytes = bytes,
                 .to = memory_locate(region.base),
                 .asynchronous = true},
        .duration = FILL_SETUP_NS + bytes / FILL_BYTES_PER_NS,
        .origin = current_origin(),
        .transfer = {.to = region, .extent = extent, .element_bytes = element_bytes},
    };
    return CUDA_SUCCESS;
}

static void fill_row(char *row, size_t bytes, uint32_t value, unsigned element_bytes)
{
    if (element_bytes == 1 || !value) {
        memset(row, (int)value, bytes);
        return;
    }
    for (size_t x = 0; x < bytes; x += element_bytes)
        memcpy(row + x, &value, element_bytes);
}

bool fill_perform(const struct task *task)
{
    const struct region *to = &task->transfer.to;
    const struct extent *extent = &task->transfer.extent;
    if (!memory_holds_region(to, extent))
        return false;
    if (task->work.bytes <= (uint64_t)sim_switch_number(SIMGPU_COPY_LIMIT))
        for (size_t y = 0; y < extent->height; y++)
            fill_row(to->base + y * to->pitch, extent->width, task->work.value,
                     task->transfer.element_bytes);
    return true;
}

static CUresult fill(CUDA_MEMSET_NODE_PARAMS params, CUstream stream, bool asynchronous)
{
    TRY(stream_use(&stream));
    if (!params.width || !params.height)
        return CUDA_SUCCESS;
    struct task task;
    TRY(fill_task_init(&task, &params));
    task.work.asynchronous = asynchronous;
    return stream_submit(stream, &task);
}

CUresult sim_cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t count)
{
    return fill((CUDA_MEMSET_NODE_PARAMS){to, 0, value, sizeof value, count, 1}, NULL, false);
}

CUresult sim_cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream)
{
    return fill((CUDA_MEMSET_NODE_PARAMS){to, 0, value, sizeof value, count, 1}, stream, true);
}

CUresult sim_cuMemsetD16_v2(CUdeviceptr to, unsigned short value, size_t count)
{
    return fill((CUDA_MEMSET_NODE_PARAMS){to, 0, value, sizeof value, count, 1}, NULL, false);
}

CUresult sim_cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream)
{
    return fill((CUDA_MEMSET_NODE_PARAMS){to, 0, value, sizeof value, count, 1}, stream, true);
}

CUresult sim_cuMemsetD32_v2(CUdeviceptr to, unsigned value, size_t count)
{
    return fill((CUDA_MEMSET_NODE_PARAMS){to, 0, value, sizeof value, count, 1}, NULL, false);
}

CUresult sim_cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream)
{
    return fill((CUDA_MEMSET_NODE_PARAMS){to, 0, value, sizeof value, count, 1}, stream, true);
}

CUresult sim_cuMemsetD2D8_v2(CUdeviceptr to, size_t pitch, unsigned char value, size_t width,
                             size_t height)
{
    return fill((CUDA_MEMSET_NODE_PARAMS){to, pitch, value, sizeof value, width, height}, NULL,
                false);
}

CUresult sim_cuMemsetD2D8Async(CUdeviceptr to, size_t pitch, unsigned char value, size_t width,
                               size_t height, CUstream stream)
{
    return fill((CUDA_MEMSET_NODE_PARAMS){to, pitch, value, sizeof value, width, height}, stream,
                true);
}

CUresult sim_cuMemsetD2D16_v2(CUdeviceptr to, size_t pitch, unsigned short value, size_t width,
                              size_t height)
{
    return fill((CUDA_MEMSET_NODE_PARAMS){to, pitch, value, sizeof value, width, height}, NULL,
                false);
}

CUresult sim_cuMemsetD2D16Async(CUdeviceptr to, size_t pitch, unsigned short value, size_t width,
                                size_t height, CUstream stream)
{
    return fill((CUDA_MEMSET_NODE_PARAMS){to, pitch, value, sizeof value, width, height}, stream,
                true);
}

CUresult sim_cuMemsetD2D32_v2(CUdeviceptr to, size_t pitch, unsigned value, size_t width,
                              size_t height)
{
    return fill((CUDA_MEMSET_NODE_PARAMS){to, pitch, value, sizeof value, width, height}, NULL,
                false);
}

CUresult sim_cuMemsetD2D32Async(CUdeviceptr to, size_t pitch, unsigned value, size_t width,
                                size_t height, CUstream stream)
{
    return fill((CUDA_MEMSET_NODE_PARAMS){to, pitch, value, sizeof value, width, height}, stream,
                true);
}
