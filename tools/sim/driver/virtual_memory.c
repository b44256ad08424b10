/* Virtual memory management, as PyTorch's expandable segments use it. A reserved range is usable
 * as a whole from the start, so two mappings of one allocation do not share their bytes. */
#include <stdlib.h>
#include <sys/mman.h>

#include "memory.h"

#define GRANULARITY (2 << 20)

struct backing {
    CUdevice device;
    size_t bytes;
};

static CUresult check_range(CUdeviceptr address, size_t bytes)
{
    bool valid = bytes % GRANULARITY == 0 && memory_holds((void *)address, bytes);
    return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult sim_cuMemGetAllocationGranularity(size_t *granularity,
                                           const CUmemAllocationProp *properties,
                                           CUmemAllocationGranularity_flags option)
{
    *granularity = GRANULARITY;
    return CUDA_SUCCESS;
}

CUresult sim_cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t alignment,
                                 CUdeviceptr hint, unsigned long long flags)
{
    return memory_reserve((void **)address, bytes);
}

CUresult sim_cuMemAddressFree(CUdeviceptr address, size_t bytes)
{
    TRY(check_range(address, bytes));
    memory_free((void *)address);
    return CUDA_SUCCESS;
}

CUresult sim_cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                         const CUmemAllocationProp *properties, unsigned long long flags)
{
    CUdevice device = properties->location.id;
    TRY(device_check(device));
    if (properties->requestedHandleTypes & CU_MEM_HANDLE_TYPE_FABRIC)
        return (CUresult)sim_switch_number(SIMGPU_FABRIC_REFUSAL);
    if (!bytes || bytes % GRANULARITY)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(memory_charge(device, bytes));
    struct backing *backing = handle_create(HANDLE_BACKING, sizeof *backing);
    *backing = (struct backing){device, bytes};
    *handle = (uintptr_t)backing;
    return CUDA_SUCCESS;
}

CUresult sim_cuMemRelease(CUmemGenericAllocationHandle handle)
{
    struct backing *backing = (struct backing *)handle;
    TRY(handle_check(backing, HANDLE_BACKING));
    memory_refund(backing->device, backing->bytes);
    handle_revoke(backing);
    free(backing);
    return CUDA_SUCCESS;
}

CUresult sim_cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                      CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    TRY(handle_check((void *)handle, HANDLE_BACKING));
    return check_range(address, bytes);
}

CUresult sim_cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access,
                            size_t count)
{
    return check_range(address, bytes);
}

CUresult sim_cuMemUnmap(CUdeviceptr address, size_t bytes)
{
    TRY(check_range(address, bytes));
    madvise((void *)address, bytes, MADV_DONTNEED);
    return CUDA_SUCCESS;
}
