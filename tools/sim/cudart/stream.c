/* Streams, events and capture. */
#include "runtime.h"

cudaError_t sim_cudaStreamCreate(cudaStream_t *stream)
{
    return cuStreamCreate(stream, CU_STREAM_DEFAULT);
}

cudaError_t sim_cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags)
{
    return cuStreamCreate(stream, flags);
}

cudaError_t sim_cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority)
{
    return cuStreamCreateWithPriority(stream, flags, priority);
}

cudaError_t sim_cudaStreamDestroy(cudaStream_t stream)
{
    return cuStreamDestroy(stream);
}

cudaError_t sim_cudaStreamGetPriority(cudaStream_t stream, int *priority)
{
    return cuStreamGetPriority(stream, priority);
}

cudaError_t sim_cudaStreamGetFlags(cudaStream_t stream, unsigned *flags)
{
    return cuStreamGetFlags(stream, flags);
}

cudaError_t sim_cudaStreamGetId(cudaStream_t stream, unsigned long long *id)
{
    return cuStreamGetId(stream, id);
}

cudaError_t sim_cudaStreamGetDevice(cudaStream_t stream, int *device)
{
    return cuStreamGetDevice(stream, device);
}

cudaError_t sim_cudaStreamSynchronize(cudaStream_t stream)
{
    return cuStreamSynchronize(stream);
}

cudaError_t sim_cudaStreamQuery(cudaStream_t stream)
{
    return cuStreamQuery(stream);
}

cudaError_t sim_cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
    return cuStreamWaitEvent(stream, event, flags);
}

cudaError_t sim_cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t function,
                                      void *data, unsigned flags)
{
    return cuStreamAddCallback(stream, (CUstreamCallback)function, data, flags);
}

cudaError_t sim_cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data)
{
    return cuLaunchHostFunc(stream, function, data);
}

cudaError_t sim_cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
    return cuStreamBeginCapture(stream, mode);
}

cudaError_t sim_cudaStreamBeginCaptureToGraph(cudaStream_t stream, cudaGraph_t graph,
                                              const cudaGraphNode_t *dependencies,
                                              const cudaGraphEdgeData *edges, size_t count,
                                              enum cudaStreamCaptureMode mode)
{
    return cuStreamBeginCaptureToGraph(stream, graph, dependencies, (const CUgraphEdgeData *)edges,
                                       count, mode);
}

cudaError_t sim_cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph)
{
    return cuStreamEndCapture(stream, graph);
}

cudaError_t sim_cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status)
{
    return cuStreamIsCapturing(stream, (CUstreamCaptureStatus *)status);
}

cudaError_t sim_cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode)
{
    return cuThreadExchangeStreamCaptureMode((CUstreamCaptureMode *)mode);
}

cudaError_t sim_cudaEventCreate(cudaEvent_t *event)
{
    return cuEventCreate(event, CU_EVENT_DEFAULT);
}

cudaError_t sim_cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    return cuEventCreate(event, flags);
}

cudaError_t sim_cudaEventDestroy(cudaEvent_t event)
{
    return cuEventDestroy(event);
}

cudaError_t sim_cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    return cuEventRecord(event, stream);
}

cudaError_t sim_cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags)
{
    return cuEventRecordWithFlags(event, stream, flags);
}

cudaError_t sim_cudaEventQuery(cudaEvent_t event)
{
    return cuEventQuery(event);
}

cudaError_t sim_cudaEventSynchronize(cudaEvent_t event)
{
    return cuEventSynchronize(event);
}

cudaError_t sim_cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end)
{
    return cuEventElapsedTime(milliseconds, start, end);
}
