/* Allocating and filling memory. */
#include "runtime.h"

cudaError_t sim_cudaMalloc(void **address, size_t bytes)
{
    *address = NULL;
    return bytes ? cuMemAlloc((CUdeviceptr *)address, bytes) : CUDA_SUCCESS;
}

cudaError_t sim_cudaHostAlloc(void **address, size_t bytes, unsigned flags)
{
    *address = NULL;
    return bytes ? cuMemHostAlloc(address, bytes, flags) : CUDA_SUCCESS;
}

cudaError_t sim_cudaMalloc3D(struct cudaPitchedPtr *box, struct cudaExtent extent)
{
    *box = (struct cudaPitchedPtr){.xsize = extent.width, .ysize = extent.height};
    return cuMemAllocPitch((CUdeviceptr *)&box->ptr, &box->pitch, extent.width,
                           extent.height * extent.depth, 4);
}

struct cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w,
                                                   enum cudaChannelFormatKind f)
{
    return (struct cudaChannelFormatDesc){x, y, z, w, f};
}

/* Nothing reads an array but copies, so only the width of its channels matters. */
cudaError_t sim_cudaMalloc3DArray(cudaArray_t *array, const struct cudaChannelFormatDesc *format,
                                  struct cudaExtent extent, unsigned flags)
{
    CUDA_ARRAY3D_DESCRIPTOR descriptor = {extent.width,
                                          extent.height,
                                          extent.depth,
                                          CU_AD_FORMAT_UNSIGNED_INT8,
                                          (format->x + format->y + format->z + format->w) / 8,
                                          flags};
    return cuArray3DCreate((CUarray *)array, &descriptor);
}

cudaError_t sim_cudaPointerGetAttributes(struct cudaPointerAttributes *attributes,
                                         const void *address)
{
    CUpointer_attribute wanted[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,    CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CU_POINTER_ATTRIBUTE_HOST_POINTER,
    };
    unsigned type, managed;
    void *values[] = {&type, &managed, &attributes->device, &attributes->devicePointer,
                      &attributes->hostPointer};
    TRY(cuPointerGetAttributes(sizeof wanted / sizeof *wanted, wanted, values,
                               (CUdeviceptr)address));
    attributes->type = managed ? cudaMemoryTypeManaged : type;
    return cudaSuccess;
}

cudaError_t sim_cudaMallocHost(void **address, size_t bytes)
{
    return sim_cudaHostAlloc(address, bytes, 0);
}

cudaError_t sim_cudaMallocManaged(void **address, size_t bytes, unsigned flags)
{
    return cuMemAllocManaged((CUdeviceptr *)address, bytes, flags);
}

cudaError_t sim_cudaMallocPitch(void **address, size_t *pitch, size_t width, size_t height)
{
    return cuMemAllocPitch((CUdeviceptr *)address, pitch, width, height, 4);
}

cudaError_t sim_cudaMallocArray(cudaArray_t *array, const struct cudaChannelFormatDesc *format,
                                size_t width, size_t height, unsigned flags)
{
    return sim_cudaMalloc3DArray(array, format, (struct cudaExtent){width, height}, flags);
}

cudaError_t sim_cudaFree(void *address)
{
    return cuMemFree((CUdeviceptr)address);
}

cudaError_t sim_cudaFreeHost(void *address)
{
    return cuMemFreeHost(address);
}

cudaError_t sim_cudaFreeArray(cudaArray_t array)
{
    return array ? cuArrayDestroy((CUarray)array) : CUDA_SUCCESS;
}

cudaError_t sim_cudaHostRegister(void *address, size_t bytes, unsigned flags)
{
    return cuMemHostRegister(address, bytes, flags);
}

cudaError_t sim_cudaHostUnregister(void *address)
{
    return cuMemHostUnregister(address);
}

cudaError_t sim_cudaHostGetDevicePointer(void **device_address, void *address, unsigned flags)
{
    return cuMemHostGetDevicePointer((CUdeviceptr *)device_address, address, flags);
}

cudaError_t sim_cudaMemGetInfo(size_t *available, size_t *total)
{
    return cuMemGetInfo(available, total);
}

cudaError_t sim_cudaMallocAsync(void **address, size_t bytes, cudaStream_t stream)
{
    return cuMemAllocAsync((CUdeviceptr *)address, bytes, stream);
}

cudaError_t sim_cudaMallocFromPoolAsync(void **address, size_t bytes, cudaMemPool_t pool,
                                        cudaStream_t stream)
{
    return cuMemAllocFromPoolAsync((CUdeviceptr *)address, bytes, pool, stream);
}

cudaError_t sim_cudaFreeAsync(void *address, cudaStream_t stream)
{
    return cuMemFreeAsync((CUdeviceptr)address, stream);
}

cudaError_t sim_cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int device)
{
    return cuDeviceGetDefaultMemPool(pool, device);
}

cudaError_t sim_cudaMemPoolCreate(cudaMemPool_t *pool, const struct cudaMemPoolProps *properties)
{
    return cuMemPoolCreate(pool, (const CUmemPoolProps *)properties);
}

cudaError_t sim_cudaMemPoolDestroy(cudaMemPool_t pool)
{
    return cuMemPoolDestroy(pool);
}

cudaError_t sim_cudaMemPoolGetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute,
                                        void *value)
{
    return cuMemPoolGetAttribute(pool, attribute, value);
}

cudaError_t sim_cudaMemPoolSetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute,
                                        void *value)
{
    return cuMemPoolSetAttribute(pool, attribute, value);
}

cudaError_t sim_cudaMemPoolSetAccess(cudaMemPool_t pool, const struct cudaMemAccessDesc *access,
                                     size_t count)
{
    return cuMemPoolSetAccess(pool, (const CUmemAccessDesc *)access, count);
}

cudaError_t sim_cudaMemPoolTrimTo(cudaMemPool_t pool, size_t bytes_to_keep)
{
    return cuMemPoolTrimTo(pool, bytes_to_keep);
}

cudaError_t sim_cudaStreamAttachMemAsync(cudaStream_t stream, void *address, size_t bytes,
                                         unsigned flags)
{
    return cuStreamAttachMemAsync(stream, (CUdeviceptr)address, bytes, flags);
}

cudaError_t sim_cudaMemset(void *address, int value, size_t bytes)
{
    return cuMemsetD8((CUdeviceptr)address, value, bytes);
}

cudaError_t sim_cudaMemsetAsync(void *address, int value, size_t bytes, cudaStream_t stream)
{
    return cuMemsetD8Async((CUdeviceptr)address, value, bytes, stream);
}

cudaError_t sim_cudaMemset2D(void *address, size_t pitch, int value, size_t width, size_t height)
{
    return cuMemsetD2D8((CUdeviceptr)address, pitch, value, width, height);
}

cudaError_t sim_cudaMemset2DAsync(void *address, size_t pitch, int value, size_t width,
                                  size_t height, cudaStream_t stream)
{
    return cuMemsetD2D8Async((CUdeviceptr)address, pitch, value, width, height, stream);
}

/* Slices that touch each other take one fill; otherwise each takes its own. */
static cudaError_t fill_box(struct cudaPitchedPtr box, int value, struct cudaExtent extent,
                            const cudaStream_t *stream)
{
    if (extent.height == box.ysize)
        extent = (struct cudaExtent){extent.width, extent.height * extent.depth, 1};
    for (size_t z = 0; z < extent.depth; z++) {
        CUdeviceptr slice = (CUdeviceptr)box.ptr + z * box.pitch * box.ysize;
        TRY(stream
                ? cuMemsetD2D8Async(slice, box.pitch, value, extent.width, extent.height, *stream)
                : cuMemsetD2D8(slice, box.pitch, value, extent.width, extent.height));
    }
    return cudaSuccess;
}

cudaError_t sim_cudaMemset3D(struct cudaPitchedPtr box, int value, struct cudaExtent extent)
{
    return fill_box(box, value, extent, NULL);
}

cudaError_t sim_cudaMemset3DAsync(struct cudaPitchedPtr box, int value, struct cudaExtent extent,
                                  cudaStream_t stream)
{
    return fill_box(box, value, extent, &stream);
}
