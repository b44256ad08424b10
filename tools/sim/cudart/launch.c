/* Launching kernels, and asking about them. */
#include "runtime.h"

#define MAX_PENDING_CONFIGURATIONS 16

/* <<<>>> pushes its configuration before it evaluates arguments, which may launch in turn. */
static _Thread_local struct {
    cudaLaunchConfig_t stack[MAX_PENDING_CONFIGURATIONS];
    int depth;
} pending;

cudaError_t sim___cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                            cudaStream_t stream)
{
    if (pending.depth == MAX_PENDING_CONFIGURATIONS)
        sim_fail("more than %d nested <<<>>> launches", MAX_PENDING_CONFIGURATIONS);
    pending.stack[pending.depth++] = (cudaLaunchConfig_t){grid, block, shared_bytes, stream};
    return cudaSuccess;
}

cudaError_t sim___cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                           cudaStream_t *stream)
{
    if (!pending.depth)
        return cudaErrorMissingConfiguration;
    const cudaLaunchConfig_t *config = &pending.stack[--pending.depth];
    *grid = config->gridDim;
    *block = config->blockDim;
    *shared_bytes = config->dynamicSmemBytes;
    *stream = config->stream;
    return cudaSuccess;
}

static cudaError_t launch_result(CUresult result)
{
    return result == CUDA_ERROR_INVALID_VALUE ? cudaErrorInvalidConfiguration : (cudaError_t)result;
}

cudaError_t launch_kernel(const void *function, dim3 grid, dim3 block, void **arguments,
                          size_t shared_bytes, cudaStream_t stream)
{
    CUfunction kernel;
    TRY(find_kernel(&kernel, function));
    return launch_result(cuLaunchKernel(kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                        shared_bytes, stream, arguments, NULL));
}

cudaError_t sim_cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                                 size_t shared_bytes, cudaStream_t stream)
{
    return launch_kernel(kernel, grid, block, arguments, shared_bytes, stream);
}

cudaError_t sim_cudaLaunchCooperativeKernel(const void *kernel, dim3 grid, dim3 block,
                                            void **arguments, size_t shared_bytes,
                                            cudaStream_t stream)
{
    CUfunction found;
    TRY(find_kernel(&found, kernel));
    return launch_result(cuLaunchCooperativeKernel(found, grid.x, grid.y, grid.z, block.x, block.y,
                                                   block.z, shared_bytes, stream, arguments));
}

cudaError_t sim_cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *kernel,
                                    void **arguments)
{
    CUfunction found;
    TRY(find_kernel(&found, kernel));
    dim3 grid = config->gridDim, block = config->blockDim;
    CUlaunchConfig converted = {grid.x,
                                grid.y,
                                grid.z,
                                block.x,
                                block.y,
                                block.z,
                                config->dynamicSmemBytes,
                                config->stream,
                                (CUlaunchAttribute *)config->attrs,
                                config->numAttrs};
    return launch_result(cuLaunchKernelEx(&converted, found, arguments, NULL));
}

static int attribute_of(CUfunction kernel, CUfunction_attribute attribute)
{
    int value = 0;
    cuFuncGetAttribute(&value, attribute, kernel);
    return value;
}

cudaError_t sim_cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *function)
{
    CUfunction kernel;
    TRY(find_kernel(&kernel, function));
    *attributes = (struct cudaFuncAttributes){
        .maxThreadsPerBlock = attribute_of(kernel, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        .numRegs = attribute_of(kernel, CU_FUNC_ATTRIBUTE_NUM_REGS),
        .ptxVersion = attribute_of(kernel, CU_FUNC_ATTRIBUTE_PTX_VERSION),
        .binaryVersion = attribute_of(kernel, CU_FUNC_ATTRIBUTE_BINARY_VERSION),
        .maxDynamicSharedSizeBytes =
            attribute_of(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES),
    };
    return cudaSuccess;
}

cudaError_t sim_cudaFuncSetAttribute(const void *function, enum cudaFuncAttribute attribute,
                                     int value)
{
    CUfunction kernel;
    TRY(find_kernel(&kernel, function));
    return cuFuncSetAttribute(kernel, attribute, value);
}

cudaError_t sim_cudaFuncSetCacheConfig(const void *function, enum cudaFuncCache preference)
{
    CUfunction kernel;
    TRY(find_kernel(&kernel, function));
    return cuFuncSetCacheConfig(kernel, preference);
}

cudaError_t sim_cudaFuncGetName(const char **name, const void *function)
{
    *name = kernel_name(function);
    return *name ? cudaSuccess : cudaErrorInvalidDeviceFunction;
}

cudaError_t sim_cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int *blocks, const void *function, int block_size, size_t shared_bytes, unsigned flags)
{
    CUfunction kernel;
    TRY(find_kernel(&kernel, function));
    return cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, kernel, block_size,
                                                                shared_bytes, flags);
}

cudaError_t sim_cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *function,
                                                              int block_size, size_t shared_bytes)
{
    return sim_cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, block_size,
                                                                      shared_bytes, 0);
}
