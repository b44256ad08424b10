/* The functions that CUDA 13 changed or added. */
#include "runtime.h"

cudaError_t sim___cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments,
                                   size_t shared_bytes, cudaStream_t stream)
{
    if (!is_own_kernel(kernel))
        return cudaErrorInvalidDeviceFunction;
    return launch_kernel(kernel, grid, block, arguments, shared_bytes, stream);
}

cudaError_t sim___cudaGetKernel(cudaKernel_t *kernel, const void *function)
{
    return find_kernel((CUfunction *)kernel, function);
}

cudaError_t sim_cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device)
{
    return get_device_properties(properties, device);
}

cudaError_t sim_cudaStreamGetCaptureInfo(cudaStream_t stream, enum cudaStreamCaptureStatus *status,
                                         unsigned long long *id, cudaGraph_t *graph,
                                         const cudaGraphNode_t **dependencies,
                                         const cudaGraphEdgeData **edges, size_t *count)
{
    return cuStreamGetCaptureInfo(stream, (CUstreamCaptureStatus *)status, (cuuint64_t *)id, graph,
                                  dependencies, (const CUgraphEdgeData **)edges, count);
}

cudaError_t sim_cudaStreamUpdateCaptureDependencies(cudaStream_t stream,
                                                    cudaGraphNode_t *dependencies,
                                                    const cudaGraphEdgeData *edges, size_t count,
                                                    unsigned flags)
{
    return cuStreamUpdateCaptureDependencies(stream, dependencies, (const CUgraphEdgeData *)edges,
                                             count, flags);
}

cudaError_t sim_cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t *from,
                                         const cudaGraphNode_t *to, const cudaGraphEdgeData *edges,
                                         size_t count)
{
    return cuGraphAddDependencies(graph, from, to, (const CUgraphEdgeData *)edges, count);
}

cudaError_t sim_cudaGraphNodeGetDependencies(cudaGraphNode_t node, cudaGraphNode_t *dependencies,
                                             cudaGraphEdgeData *edges, size_t *count)
{
    return cuGraphNodeGetDependencies(node, dependencies, (CUgraphEdgeData *)edges, count);
}

cudaError_t sim_cudaMemPrefetchAsync(const void *address, size_t bytes,
                                     struct cudaMemLocation location, unsigned flags,
                                     cudaStream_t stream)
{
    return cuMemPrefetchAsync((CUdeviceptr)address, bytes,
                              (CUmemLocation){location.type, location.id}, flags, stream);
}

cudaError_t sim_cudaMemPrefetchBatchAsync(void **addresses, size_t *sizes, size_t count,
                                          struct cudaMemLocation *locations,
                                          size_t *location_starts, size_t location_count,
                                          unsigned long long flags, cudaStream_t stream)
{
    return cuMemPrefetchBatchAsync((CUdeviceptr *)addresses, sizes, count,
                                   (CUmemLocation *)locations, location_starts, location_count,
                                   flags, stream);
}

cudaError_t sim_cudaMemDiscardAndPrefetchBatchAsync(void **addresses, size_t *sizes, size_t count,
                                                    struct cudaMemLocation *locations,
                                                    size_t *location_starts, size_t location_count,
                                                    unsigned long long flags, cudaStream_t stream)
{
    return cuMemDiscardAndPrefetchBatchAsync((CUdeviceptr *)addresses, sizes, count,
                                             (CUmemLocation *)locations, location_starts,
                                             location_count, flags, stream);
}

cudaError_t sim_cudaMemDiscardBatchAsync(void **addresses, size_t *sizes, size_t count,
                                         unsigned long long flags, cudaStream_t stream)
{
    return cuMemDiscardBatchAsync((CUdeviceptr *)addresses, sizes, count, flags, stream);
}

cudaError_t sim_cudaMemcpyBatchAsync(void *const *to, const void *const *from, const size_t *sizes,
                                     size_t count, struct cudaMemcpyAttributes *attributes,
                                     size_t *attribute_starts, size_t attribute_count,
                                     cudaStream_t stream)
{
    return cuMemcpyBatchAsync((CUdeviceptr *)to, (CUdeviceptr *)from, (size_t *)sizes, count,
                              (CUmemcpyAttributes *)attributes, attribute_starts, attribute_count,
                              stream);
}

cudaError_t sim_cudaMemcpy3DBatchAsync(size_t count, struct cudaMemcpy3DBatchOp *copies,
                                       unsigned long long flags, cudaStream_t stream)
{
    return cuMemcpy3DBatchAsync(count, (CUDA_MEMCPY3D_BATCH_OP *)copies, flags, stream);
}

cudaError_t sim_cudaLogsRegisterCallback(cudaLogsCallback_t function, void *data,
                                         cudaLogsCallbackHandle *handle)
{
    return cuLogsRegisterCallback((CUlogsCallback)function, data, handle);
}

cudaError_t sim_cudaLogsUnregisterCallback(cudaLogsCallbackHandle handle)
{
    return cuLogsUnregisterCallback(handle);
}
