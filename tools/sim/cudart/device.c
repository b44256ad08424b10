/* Devices. The current device is that of the driver's current context. */
#include "runtime.h"

/* The runtime never gives its references back. */
cudaError_t primary_context(CUcontext *context, int device)
{
    return cuDevicePrimaryCtxRetain(context, device);
}

static int current_device(void)
{
    struct sim_identity identity;
    simgpu_current_context(&identity);
    return identity.device;
}

cudaError_t sim_cudaGetDevice(int *device)
{
    *device = current_device();
    return cudaSuccess;
}

cudaError_t sim_cudaSetDevice(int device)
{
    CUcontext context;
    TRY(primary_context(&context, device));
    return cuCtxSetCurrent(context);
}

static int attribute_of(int device, CUdevice_attribute attribute)
{
    int value = 0;
    cuDeviceGetAttribute(&value, attribute, device);
    return value;
}

cudaError_t get_device_properties(struct cudaDeviceProp *properties, int device)
{
    *properties = (struct cudaDeviceProp)
    {
        .sharedMemPerBlock = attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
        .sharedMemPerBlockOptin =
            attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
        .sharedMemPerMultiprocessor =
            attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
        .reservedSharedMemPerBlock =
            attribute_of(device, CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK),
        .regsPerBlock = attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK),
        .regsPerMultiprocessor =
            attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR),
        .warpSize = attribute_of(device, CU_DEVICE_ATTRIBUTE_WARP_SIZE),
        .memPitch = attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_PITCH),
        .maxThreadsPerBlock = attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        .maxThreadsPerMultiProcessor =
            attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
        .maxBlocksPerMultiProcessor =
            attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR),
        .maxThreadsDim[0] = attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X),
        .maxThreadsDim[1] = attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y),
        .maxThreadsDim[2] = attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z),
        .maxGridSize[0] = attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
        .maxGridSize[1] = attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
        .maxGridSize[2] = attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z),
        .totalConstMem = attribute_of(device, CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY),
        .major = attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
        .minor = attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
        .textureAlignment = attribute_of(device, CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT),
        .texturePitchAlignment = attribute_of(device, CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT),
        .multiProcessorCount = attribute_of(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        .canMapHostMemory = attribute_of(device, CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY),
        .concurrentKernels = attribute_of(device, CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS),
        .pciBusID = attribute_of(device, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID),
        .asyncEngineCount = attribute_of(device, CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT),
        .unifiedAddressing = attribute_of(device, CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING),
        .memoryBusWidth = attribute_of(device, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH),
        .l2CacheSize = attribute_of(device, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
        .streamPrioritiesSupported =
            attribute_of(device, CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED),
        .managedMemory = attribute_of(device, CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY),
        .concurrentManagedAccess =
            attribute_of(device, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS),
        .cooperativeLaunch = attribute_of(device, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH),
        .clusterLaunch = attribute_of(device, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH),
        .hostRegisterSupported = attribute_of(device, CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED),
        .memoryPoolsSupported = attribute_of(device, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED),
#if SIM_CUDA_MAJOR == 12
        .clockRate = attribute_of(device, CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
        .memoryClockRate = attribute_of(device, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE),
#endif
    };
    TRY(cuDeviceGetName(properties->name, sizeof properties->name, device));
    TRY(cuDeviceGetUuid_v2(&properties->uuid, device));
    return cuDeviceTotalMem(&properties->totalGlobalMem, device);
}

cudaError_t sim_cudaDeviceEnablePeerAccess(int peer, unsigned flags)
{
    CUcontext context;
    TRY(primary_context(&context, peer));
    return cuCtxEnablePeerAccess(context, flags);
}

cudaError_t sim_cudaGetDeviceCount(int *count)
{
    return cuDeviceGetCount(count);
}

cudaError_t sim_cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device)
{
    return cuDeviceGetAttribute(value, attribute, device);
}

cudaError_t sim_cudaDeviceGetPCIBusId(char *id, int size, int device)
{
    return cuDeviceGetPCIBusId(id, size, device);
}

cudaError_t sim_cudaDeviceCanAccessPeer(int *can_access, int device, int peer)
{
    return cuDeviceCanAccessPeer(can_access, device, peer);
}

cudaError_t sim_cudaDeviceSynchronize(void)
{
    return cuCtxSynchronize();
}

cudaError_t sim_cudaDeviceReset(void)
{
    return cuDevicePrimaryCtxReset(current_device());
}

cudaError_t sim_cudaSetDeviceFlags(unsigned flags)
{
    return cuDevicePrimaryCtxSetFlags(current_device(), flags);
}

cudaError_t sim_cudaDeviceGetLimit(size_t *value, enum cudaLimit limit)
{
    return cuCtxGetLimit(value, limit);
}

cudaError_t sim_cudaDeviceSetLimit(enum cudaLimit limit, size_t value)
{
    return cuCtxSetLimit(limit, value);
}

cudaError_t sim_cudaDeviceGetStreamPriorityRange(int *least, int *greatest)
{
    return cuCtxGetStreamPriorityRange(least, greatest);
}

/* These only signal to an attached profiler, through their callbacks. */
cudaError_t sim_cudaProfilerStart(void)
{
    return cudaSuccess;
}

cudaError_t sim_cudaProfilerStop(void)
{
    return cudaSuccess;
}
