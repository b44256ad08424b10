/* Every way to launch a kernel. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "stream.h"

#define THREADS_PER_NS 64
#define LONGEST_WORK_NS 50000000

/* What the library stand-ins have said about this thread's launches. */
static _Thread_local struct {
    const char *origin;
    uint64_t duration;
    simgpu_gate is_open;
    void *gate_argument;
} hints;

static _Thread_local const char *last_kernel, *kernel_before;

void simgpu_set_origin(const char *text)
{
    hints.origin = text ? sim_intern(text) : NULL;
}

void simgpu_set_next_duration(uint64_t duration_ns)
{
    hints.duration = duration_ns;
}

void simgpu_set_next_gate(simgpu_gate is_open, void *argument)
{
    hints.is_open = is_open;
    hints.gate_argument = argument;
}

const char *current_origin(void)
{
    return hints.origin;
}

const bool *take_flag(void)
{
    static const bool values[] = {false, true};
    static int64_t reads;
    char *names;
    if (!last_kernel || !*sim_switch_text(SIMGPU_FLAG_KERNELS) ||
        asprintf(&names, "%s %s", kernel_before ? kernel_before : "", last_kernel) < 0)
        return NULL;
    bool matches = sim_switch_matches(SIMGPU_FLAG_KERNELS, names);
    free(names);
    last_kernel = NULL;
    if (!matches)
        return NULL;
    return &values[++reads >= sim_switch_number(SIMGPU_FLAG_TRUE_FROM)];
}

static double volume(const unsigned size[3])
{
    return (double)size[0] * size[1] * size[2];
}

static bool fits_device(const struct sim_work *work)
{
    return volume(work->grid) > 0 && work->grid[0] <= INT32_MAX && work->grid[1] <= 65535 &&
           work->grid[2] <= 65535 && volume(work->block) > 0 && volume(work->block) <= 1024 &&
           work->block[2] <= 64;
}

CUresult kernel_task_init(struct task *task, const CUDA_KERNEL_NODE_PARAMS *params)
{
    CUfunction kernel = params->func ? params->func : (CUfunction)params->kern;
    *task = (struct task){
        .kind = TASK_KERNEL,
        .work = {.grid = {params->gridDimX, params->gridDimY, params->gridDimZ},
                 .block = {params->blockDimX, params->blockDimY, params->blockDimZ},
                 .shared_bytes = params->sharedMemBytes},
        .duration = hints.duration,
        .origin = hints.origin,
        .kernel = {kernel, KERNEL_FINISHES, hints.is_open, hints.gate_argument},
    };
    hints.duration = 0;
    hints.is_open = NULL;

    if (!kernel || !handle_is(kernel, HANDLE_FUNCTION))
        return CUDA_ERROR_INVALID_HANDLE;
    if (!fits_device(&task->work))
        return logged(CUDA_ERROR_INVALID_VALUE, "The grid or the block is empty or too large");
    task->work.name = kernel->name;
    task->work.stale_name = kernel->stale_name;
    task->kernel.fate = kernel->fate;
    kernel_before = last_kernel;
    last_kernel = kernel->name;
    double work_ns = volume(task->work.grid) * volume(task->work.block) / THREADS_PER_NS;
    if (!task->duration)
        task->duration = kernel->base_duration + (uint64_t)MIN(work_ns, LONGEST_WORK_NS);
    task->duration = MAX(task->duration, kernel->least_duration);
    return CUDA_SUCCESS;
}

static CUresult launch(CUfunction kernel, const CUlaunchConfig *config, bool cooperative)
{
    struct task task;
    TRY(kernel_task_init(
        &task, &(CUDA_KERNEL_NODE_PARAMS){kernel, config->gridDimX, config->gridDimY,
                                          config->gridDimZ, config->blockDimX, config->blockDimY,
                                          config->blockDimZ, config->sharedMemBytes}));
    task.work.cooperative = cooperative;
    return stream_submit(config->hStream, &task);
}

CUresult sim_cuLaunchKernel(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                            unsigned block_x, unsigned block_y, unsigned block_z,
                            unsigned shared_bytes, CUstream stream, void **arguments, void **extra)
{
    CUlaunchConfig config = {grid_x,  grid_y,  grid_z,       block_x,
                             block_y, block_z, shared_bytes, stream};
    return launch(kernel, &config, false);
}

CUresult sim_cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction kernel, void **arguments,
                              void **extra)
{
    return config ? launch(kernel, config, false) : CUDA_ERROR_INVALID_VALUE;
}

CUresult sim_cuLaunchCooperativeKernel(CUfunction kernel, unsigned grid_x, unsigned grid_y,
                                       unsigned grid_z, unsigned block_x, unsigned block_y,
                                       unsigned block_z, unsigned shared_bytes, CUstream stream,
                                       void **arguments)
{
    CUlaunchConfig config = {grid_x,  grid_y,  grid_z,       block_x,
                             block_y, block_z, shared_bytes, stream};
    return launch(kernel, &config, true);
}

CUresult sim_cuLaunchCooperativeKernelMultiDevice(CUDA_LAUNCH_PARAMS *launches, unsigned count,
                                                  unsigned flags)
{
    for (const CUDA_LAUNCH_PARAMS *one = launches; one < launches + count; one++)
        TRY(sim_cuLaunchCooperativeKernel(one->function, one->gridDimX, one->gridDimY,
                                          one->gridDimZ, one->blockDimX, one->blockDimY,
                                          one->blockDimZ, one->sharedMemBytes, one->hStream, NULL));
    return CUDA_SUCCESS;
}

/* The launch calls from before CUDA 4.0, which keep the block's shape in the function. */

CUresult sim_cuFuncSetBlockShape(CUfunction kernel, int x, int y, int z)
{
    TRY(handle_check(kernel, HANDLE_FUNCTION));
    kernel->legacy_block[0] = x;
    kernel->legacy_block[1] = y;
    kernel->legacy_block[2] = z;
    return CUDA_SUCCESS;
}

CUresult sim_cuParamSetSize(CUfunction kernel, unsigned bytes)
{
    return handle_check(kernel, HANDLE_FUNCTION);
}

CUresult sim_cuParamSetv(CUfunction kernel, int offset, void *value, unsigned bytes)
{
    return handle_check(kernel, HANDLE_FUNCTION);
}

CUresult sim_cuLaunchGridAsync(CUfunction kernel, int width, int height, CUstream stream)
{
    TRY(handle_check(kernel, HANDLE_FUNCTION));
    const unsigned *block = kernel->legacy_block;
    CUlaunchConfig config = {width, height, 1, block[0], block[1], block[2], 0, stream};
    return launch(kernel, &config, false);
}

CUresult sim_cuLaunchGrid(CUfunction kernel, int width, int height)
{
    return sim_cuLaunchGridAsync(kernel, width, height, NULL);
}

CUresult sim_cuLaunch(CUfunction kernel)
{
    return sim_cuLaunchGridAsync(kernel, 1, 1, NULL);
}
