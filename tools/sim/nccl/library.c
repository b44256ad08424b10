/* NCCL's version, messages and unique IDs, and the calls that only hand out a handle. */
#include <sys/random.h>

#include "internal.h"
#include "simgpu.h"
#include "work.h"

ncclResult_t ncclGetVersion(int *version)
{
    if (!version)
        return ncclInvalidArgument;
    *version = NCCL_VERSION_CODE;
    return ncclSuccess;
}

const char *ncclGetErrorString(ncclResult_t result)
{
    static const char *const texts[] = {
        [ncclSuccess] = "no error",
        [ncclUnhandledCudaError] = "unhandled cuda error",
        [ncclSystemError] = "unhandled system error",
        [ncclInternalError] = "internal error",
        [ncclInvalidArgument] = "invalid argument",
        [ncclInvalidUsage] = "invalid usage",
        [ncclRemoteError] = "remote error",
        [ncclInProgress] = "operation in progress",
    };
    return (size_t)result < COUNT_OF(texts) ? texts[result] : "unknown result code";
}

const char *ncclGetLastError(ncclComm_t comm)
{
    return "";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId)
{
    if (!uniqueId)
        return ncclInvalidArgument;
    return getentropy(uniqueId, sizeof *uniqueId) == 0 ? ncclSuccess : ncclSystemError;
}

ncclResult_t ncclMemAlloc(void **ptr, size_t size)
{
    CUdeviceptr memory;
    if (simgpu_ensure_context() != CUDA_SUCCESS || cuMemAlloc(&memory, size) != CUDA_SUCCESS)
        return ncclUnhandledCudaError;
    *ptr = (void *)memory;
    return ncclSuccess;
}

ncclResult_t ncclMemFree(void *ptr)
{
    return cuMemFree((CUdeviceptr)ptr) == CUDA_SUCCESS ? ncclSuccess : ncclUnhandledCudaError;
}

/* Registration only speeds up transfers, so there is nothing to keep. */
ncclResult_t ncclCommRegister(ncclComm_t comm, void *buff, size_t size, void **handle)
{
    *handle = buff;
    return comm_check_ready(comm);
}

ncclResult_t ncclCommDeregister(ncclComm_t comm, void *handle)
{
    return comm ? ncclSuccess : ncclInvalidArgument;
}
