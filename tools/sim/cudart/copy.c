/* Every way to copy. In the helpers, a NULL `stream` selects the synchronous driver call. */
#include <sys/param.h>

#include "runtime.h"

/* One end of a copy: an array and a place in it, or else pitched memory. */
struct end {
    cudaArray_const_t array;
    size_t x, y;
    const void *address;
    size_t pitch;
};

static struct end in_array(cudaArray_const_t array, size_t x, size_t y)
{
    return (struct end){array, x, y};
}

static struct end in_memory(const void *address, size_t pitch)
{
    return (struct end){.address = address, .pitch = pitch};
}

static CUmemorytype source_type(cudaArray_const_t array, enum cudaMemcpyKind kind)
{
    if (array)
        return CU_MEMORYTYPE_ARRAY;
    if (kind == cudaMemcpyDefault)
        return CU_MEMORYTYPE_UNIFIED;
    bool host = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyHostToHost;
    return host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
}

static CUmemorytype target_type(cudaArray_const_t array, enum cudaMemcpyKind kind)
{
    if (array)
        return CU_MEMORYTYPE_ARRAY;
    if (kind == cudaMemcpyDefault)
        return CU_MEMORYTYPE_UNIFIED;
    bool host = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyHostToHost;
    return host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
}

static CUDA_MEMCPY3D flat_copy(struct end to, struct end from, size_t width, size_t height,
                               enum cudaMemcpyKind kind)
{
    return (CUDA_MEMCPY3D){
        .srcMemoryType = source_type(from.array, kind),
        .srcArray = (CUarray)from.array,
        .srcHost = from.address,
        .srcDevice = (CUdeviceptr)from.address,
        .srcPitch = from.pitch,
        .srcXInBytes = from.x,
        .srcY = from.y,
        .dstMemoryType = target_type(to.array, kind),
        .dstArray = (CUarray)to.array,
        .dstHost = (void *)to.address,
        .dstDevice = (CUdeviceptr)to.address,
        .dstPitch = to.pitch,
        .dstXInBytes = to.x,
        .dstY = to.y,
        .WidthInBytes = width,
        .Height = height,
        .Depth = 1,
    };
}

CUDA_MEMCPY3D linear_copy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind)
{
    return flat_copy(in_memory(to, bytes), in_memory(from, bytes), bytes, 1, kind);
}

/* The runtime makes arrays of one-byte channels. Plain memory counts in bytes. */
static cudaError_t element_bytes(size_t *bytes, cudaArray_const_t array)
{
    CUDA_ARRAY3D_DESCRIPTOR descriptor = {.NumChannels = 1};
    if (array)
        TRY(cuArray3DGetDescriptor(&descriptor, (CUarray)array));
    *bytes = descriptor.NumChannels;
    return cudaSuccess;
}

cudaError_t convert_copy(CUDA_MEMCPY3D *copy, const struct cudaMemcpy3DParms *params)
{
    size_t from_unit, to_unit;
    TRY(element_bytes(&from_unit, params->srcArray));
    TRY(element_bytes(&to_unit, params->dstArray));
    struct end from = {params->srcArray, params->srcPos.x * from_unit, params->srcPos.y,
                       params->srcPtr.ptr, params->srcPtr.pitch};
    struct end to = {params->dstArray, params->dstPos.x * to_unit, params->dstPos.y,
                     params->dstPtr.ptr, params->dstPtr.pitch};
    *copy = flat_copy(to, from, params->extent.width * MAX(from_unit, to_unit),
                      params->extent.height, params->kind);
    copy->srcZ = params->srcPos.z;
    copy->srcHeight = params->srcPtr.ysize;
    copy->dstZ = params->dstPos.z;
    copy->dstHeight = params->dstPtr.ysize;
    copy->Depth = params->extent.depth;
    return cudaSuccess;
}

static cudaError_t copy_line(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                             const cudaStream_t *stream)
{
    CUdeviceptr target = (CUdeviceptr)to, source = (CUdeviceptr)from;
    switch (kind) {
    case cudaMemcpyHostToDevice:
        return stream ? cuMemcpyHtoDAsync(target, from, bytes, *stream)
                      : cuMemcpyHtoD(target, from, bytes);
    case cudaMemcpyDeviceToHost:
        return stream ? cuMemcpyDtoHAsync(to, source, bytes, *stream)
                      : cuMemcpyDtoH(to, source, bytes);
    case cudaMemcpyDeviceToDevice:
        return stream ? cuMemcpyDtoDAsync(target, source, bytes, *stream)
                      : cuMemcpyDtoD(target, source, bytes);
    case cudaMemcpyHostToHost:
    case cudaMemcpyDefault:
        return stream ? cuMemcpyAsync(target, source, bytes, *stream)
                      : cuMemcpy(target, source, bytes);
    default:
        return cudaErrorInvalidMemcpyDirection;
    }
}

static cudaError_t submit(const CUDA_MEMCPY3D *copy, const cudaStream_t *stream)
{
    return stream ? cuMemcpy3DAsync(copy, *stream) : cuMemcpy3D(copy);
}

static cudaError_t copy_rows(struct end to, struct end from, size_t width, size_t height,
                             enum cudaMemcpyKind kind, const cudaStream_t *stream)
{
    CUDA_MEMCPY3D copy = flat_copy(to, from, width, height, kind);
    return submit(&copy, stream);
}

static cudaError_t copy_box(const struct cudaMemcpy3DParms *params, const cudaStream_t *stream)
{
    CUDA_MEMCPY3D copy;
    TRY(convert_copy(&copy, params));
    return submit(&copy, stream);
}

static cudaError_t copy_peer_box(const struct cudaMemcpy3DPeerParms *peer,
                                 const cudaStream_t *stream)
{
    struct cudaMemcpy3DParms params = {
        peer->srcArray, peer->srcPos, peer->srcPtr, peer->dstArray,
        peer->dstPos,   peer->dstPtr, peer->extent, cudaMemcpyDeviceToDevice};
    return copy_box(&params, stream);
}

static cudaError_t copy_peer(void *to, int to_device, const void *from, int from_device,
                             size_t bytes, const cudaStream_t *stream)
{
    CUcontext to_context, from_context;
    TRY(primary_context(&to_context, to_device));
    TRY(primary_context(&from_context, from_device));
    CUdeviceptr target = (CUdeviceptr)to, source = (CUdeviceptr)from;
    return stream ? cuMemcpyPeerAsync(target, to_context, source, from_context, bytes, *stream)
                  : cuMemcpyPeer(target, to_context, source, from_context, bytes);
}

static cudaError_t copy_to_symbol(const void *symbol, const void *from, size_t bytes, size_t offset,
                                  enum cudaMemcpyKind kind, const cudaStream_t *stream)
{
    void *to;
    TRY(find_variable(&to, symbol, offset, bytes));
    return copy_line(to, from, bytes, kind, stream);
}

static cudaError_t copy_from_symbol(void *to, const void *symbol, size_t bytes, size_t offset,
                                    enum cudaMemcpyKind kind, const cudaStream_t *stream)
{
    void *from;
    TRY(find_variable(&from, symbol, offset, bytes));
    return copy_line(to, from, bytes, kind, stream);
}

cudaError_t sim_cudaMemcpy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind)
{
    return copy_line(to, from, bytes, kind, NULL);
}

cudaError_t sim_cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                                cudaStream_t stream)
{
    return copy_line(to, from, bytes, kind, &stream);
}

cudaError_t sim_cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                             size_t width, size_t height, enum cudaMemcpyKind kind)
{
    return copy_rows(in_memory(to, to_pitch), in_memory(from, from_pitch), width, height, kind,
                     NULL);
}

cudaError_t sim_cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                                  size_t width, size_t height, enum cudaMemcpyKind kind,
                                  cudaStream_t stream)
{
    return copy_rows(in_memory(to, to_pitch), in_memory(from, from_pitch), width, height, kind,
                     &stream);
}

cudaError_t sim_cudaMemcpy3D(const struct cudaMemcpy3DParms *params)
{
    return copy_box(params, NULL);
}

cudaError_t sim_cudaMemcpy3DAsync(const struct cudaMemcpy3DParms *params, cudaStream_t stream)
{
    return copy_box(params, &stream);
}

cudaError_t sim_cudaMemcpyPeer(void *to, int to_device, const void *from, int from_device,
                               size_t bytes)
{
    return copy_peer(to, to_device, from, from_device, bytes, NULL);
}

cudaError_t sim_cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device,
                                    size_t bytes, cudaStream_t stream)
{
    return copy_peer(to, to_device, from, from_device, bytes, &stream);
}

cudaError_t sim_cudaMemcpy3DPeer(const struct cudaMemcpy3DPeerParms *params)
{
    return copy_peer_box(params, NULL);
}

cudaError_t sim_cudaMemcpy3DPeerAsync(const struct cudaMemcpy3DPeerParms *params,
                                      cudaStream_t stream)
{
    return copy_peer_box(params, &stream);
}

cudaError_t sim_cudaMemcpyToSymbol(const void *symbol, const void *from, size_t bytes,
                                   size_t offset, enum cudaMemcpyKind kind)
{
    return copy_to_symbol(symbol, from, bytes, offset, kind, NULL);
}

cudaError_t sim_cudaMemcpyToSymbolAsync(const void *symbol, const void *from, size_t bytes,
                                        size_t offset, enum cudaMemcpyKind kind,
                                        cudaStream_t stream)
{
    return copy_to_symbol(symbol, from, bytes, offset, kind, &stream);
}

cudaError_t sim_cudaMemcpyFromSymbol(void *to, const void *symbol, size_t bytes, size_t offset,
                                     enum cudaMemcpyKind kind)
{
    return copy_from_symbol(to, symbol, bytes, offset, kind, NULL);
}

cudaError_t sim_cudaMemcpyFromSymbolAsync(void *to, const void *symbol, size_t bytes, size_t offset,
                                          enum cudaMemcpyKind kind, cudaStream_t stream)
{
    return copy_from_symbol(to, symbol, bytes, offset, kind, &stream);
}

cudaError_t sim_cudaMemcpyToArray(cudaArray_t to, size_t x, size_t y, const void *from,
                                  size_t bytes, enum cudaMemcpyKind kind)
{
    return copy_rows(in_array(to, x, y), in_memory(from, bytes), bytes, 1, kind, NULL);
}

cudaError_t sim_cudaMemcpyToArrayAsync(cudaArray_t to, size_t x, size_t y, const void *from,
                                       size_t bytes, enum cudaMemcpyKind kind, cudaStream_t stream)
{
    return copy_rows(in_array(to, x, y), in_memory(from, bytes), bytes, 1, kind, &stream);
}

cudaError_t sim_cudaMemcpyFromArray(void *to, cudaArray_const_t from, size_t x, size_t y,
                                    size_t bytes, enum cudaMemcpyKind kind)
{
    return copy_rows(in_memory(to, bytes), in_array(from, x, y), bytes, 1, kind, NULL);
}

cudaError_t sim_cudaMemcpyFromArrayAsync(void *to, cudaArray_const_t from, size_t x, size_t y,
                                         size_t bytes, enum cudaMemcpyKind kind,
                                         cudaStream_t stream)
{
    return copy_rows(in_memory(to, bytes), in_array(from, x, y), bytes, 1, kind, &stream);
}

cudaError_t sim_cudaMemcpy2DToArray(cudaArray_t to, size_t x, size_t y, const void *from,
                                    size_t pitch, size_t width, size_t height,
                                    enum cudaMemcpyKind kind)
{
    return copy_rows(in_array(to, x, y), in_memory(from, pitch), width, height, kind, NULL);
}

cudaError_t sim_cudaMemcpy2DToArrayAsync(cudaArray_t to, size_t x, size_t y, const void *from,
                                         size_t pitch, size_t width, size_t height,
                                         enum cudaMemcpyKind kind, cudaStream_t stream)
{
    return copy_rows(in_array(to, x, y), in_memory(from, pitch), width, height, kind, &stream);
}

cudaError_t sim_cudaMemcpy2DFromArray(void *to, size_t pitch, cudaArray_const_t from, size_t x,
                                      size_t y, size_t width, size_t height,
                                      enum cudaMemcpyKind kind)
{
    return copy_rows(in_memory(to, pitch), in_array(from, x, y), width, height, kind, NULL);
}

cudaError_t sim_cudaMemcpy2DFromArrayAsync(void *to, size_t pitch, cudaArray_const_t from, size_t x,
                                           size_t y, size_t width, size_t height,
                                           enum cudaMemcpyKind kind, cudaStream_t stream)
{
    return copy_rows(in_memory(to, pitch), in_array(from, x, y), width, height, kind, &stream);
}

cudaError_t sim_cudaMemcpyArrayToArray(cudaArray_t to, size_t to_x, size_t to_y,
                                       cudaArray_const_t from, size_t from_x, size_t from_y,
                                       size_t bytes, enum cudaMemcpyKind kind)
{
    return copy_rows(in_array(to, to_x, to_y), in_array(from, from_x, from_y), bytes, 1, kind,
                     NULL);
}

cudaError_t sim_cudaMemcpy2DArrayToArray(cudaArray_t to, size_t to_x, size_t to_y,
                                         cudaArray_const_t from, size_t from_x, size_t from_y,
                                         size_t width, size_t height, enum cudaMemcpyKind kind)
{
    return copy_rows(in_array(to, to_x, to_y), in_array(from, from_x, from_y), width, height, kind,
                     NULL);
}
