/* The functions that CUDA 13 changed or removed, in their CUDA 12 form. */
#include "runtime.h"

cudaError_t sim_cudaLaunchCooperativeKernelMultiDevice(struct cudaLaunchParams *launches,
                                                       unsigned count, unsigned flags)
{
    for (const struct cudaLaunchParams *one = launches; one < launches + count; one++)
        TRY(launch_kernel(one->func, one->gridDim, one->blockDim, one->args, one->sharedMem,
                          one->stream));
    return cudaSuccess;
}

cudaError_t sim_cudaGetDeviceProperties_v2(struct cudaDeviceProp *properties, int device)
{
    return get_device_properties(properties, device);
}

cudaError_t sim_cudaEventElapsedTime_v2(float *milliseconds, cudaEvent_t start, cudaEvent_t end)
{
    return cuEventElapsedTime_v2(milliseconds, start, end);
}

cudaError_t sim_cudaStreamGetCaptureInfo_v2(cudaStream_t stream,
                                            enum cudaStreamCaptureStatus *status,
                                            unsigned long long *id, cudaGraph_t *graph,
                                            const cudaGraphNode_t **dependencies, size_t *count)
{
    return cuStreamGetCaptureInfo_v2(stream, (CUstreamCaptureStatus *)status, (cuuint64_t *)id,
                                     graph, dependencies, count);
}

cudaError_t sim_cudaStreamGetCaptureInfo_v3(cudaStream_t stream,
                                            enum cudaStreamCaptureStatus *status,
                                            unsigned long long *id, cudaGraph_t *graph,
                                            const cudaGraphNode_t **dependencies,
                                            const cudaGraphEdgeData **edges, size_t *count)
{
    return cuStreamGetCaptureInfo_v3(stream, (CUstreamCaptureStatus *)status, (cuuint64_t *)id,
                                     graph, dependencies, (const CUgraphEdgeData **)edges, count);
}

cudaError_t sim_cudaStreamUpdateCaptureDependencies(cudaStream_t stream,
                                                    cudaGraphNode_t *dependencies, size_t count,
                                                    unsigned flags)
{
    return cuStreamUpdateCaptureDependencies(stream, dependencies, count, flags);
}

cudaError_t sim_cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t *from,
                                         const cudaGraphNode_t *to, size_t count)
{
    return cuGraphAddDependencies(graph, from, to, count);
}

cudaError_t sim_cudaGraphNodeGetDependencies(cudaGraphNode_t node, cudaGraphNode_t *dependencies,
                                             size_t *count)
{
    return cuGraphNodeGetDependencies(node, dependencies, count);
}

cudaError_t sim_cudaMemPrefetchAsync(const void *address, size_t bytes, int device,
                                     cudaStream_t stream)
{
    return cuMemPrefetchAsync((CUdeviceptr)address, bytes, device, stream);
}

cudaError_t sim_cudaMemcpyBatchAsync(void **to, void **from, size_t *sizes, size_t count,
                                     struct cudaMemcpyAttributes *attributes,
                                     size_t *attribute_starts, size_t attribute_count,
                                     size_t *failed_index, cudaStream_t stream)
{
    return cuMemcpyBatchAsync((CUdeviceptr *)to, (CUdeviceptr *)from, sizes, count,
                              (CUmemcpyAttributes *)attributes, attribute_starts, attribute_count,
                              failed_index, stream);
}

cudaError_t sim_cudaMemcpy3DBatchAsync(size_t count, struct cudaMemcpy3DBatchOp *copies,
                                       size_t *failed_index, unsigned long long flags,
                                       cudaStream_t stream)
{
    return cuMemcpy3DBatchAsync(count, (CUDA_MEMCPY3D_BATCH_OP *)copies, failed_index, flags,
                                stream);
}

/* The symbol from before CUDA 11.3, which cuda_runtime_api.h hides behind a macro. */
#undef cudaStreamGetCaptureInfo
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, enum cudaStreamCaptureStatus *status,
                                     unsigned long long *id)
{
    return cudaStreamGetCaptureInfo_v2(stream, status, id, NULL, NULL, NULL);
}
