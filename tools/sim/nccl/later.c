/* Functions of later NCCL releases. The newest PyTorch cannot be loaded without them. */
#include "internal.h"
#include "sim_fail.h"

/* Settings change how a collective is done, and not what it does. */
#define WITH_SETTINGS(name, function, root, ...)                                                 \
    ncclResult_t name##Config(const void *in, void *out, size_t count, ncclDataType_t type,      \
                              __VA_ARGS__, cudaStream_t stream, const void *settings)            \
    {                                                                                            \
        return enqueue(comm,                                                                     \
                       (struct operation){#name, function, in, out, count, type, stream, root}); \
    }

WITH_SETTINGS(ncclAllReduce, ALL_REDUCE, 0, ncclRedOp_t op, ncclComm_t comm)
WITH_SETTINGS(ncclReduce, REDUCE, root, ncclRedOp_t op, int root, ncclComm_t comm)
WITH_SETTINGS(ncclReduceScatter, REDUCE_SCATTER, 0, ncclRedOp_t op, ncclComm_t comm)
WITH_SETTINGS(ncclBroadcast, BROADCAST, root, int root, ncclComm_t comm)
WITH_SETTINGS(ncclAllGather, ALL_GATHER, 0, ncclComm_t comm)
WITH_SETTINGS(ncclAlltoAll, ALL_TO_ALL, 0, ncclComm_t comm)
WITH_SETTINGS(ncclGather, GATHER, root, int root, ncclComm_t comm)
WITH_SETTINGS(ncclScatter, SCATTER, root, int root, ncclComm_t comm)

/* There are no windows, so the copy stays where it is and counts bytes. */
ncclResult_t ncclPutSignal(const void *in, size_t count, ncclDataType_t type, int peer,
                           void *window, size_t offset, int signal, int context, unsigned flags,
                           ncclComm_t comm, cudaStream_t stream)
{
    ncclResult_t result = comm_check_ready(comm);
    if (result == ncclSuccess && cuMemcpyDtoDAsync((CUdeviceptr)in, (CUdeviceptr)in, count, stream))
        result = ncclUnhandledCudaError;
    return result;
}

#define UNREVIEWED(name)                  \
    __attribute__((weak)) void name(void) \
    {                                     \
        sim_unreviewed(#name);            \
    }

UNREVIEWED(ncclCommMemStats)
UNREVIEWED(ncclCommResume)
UNREVIEWED(ncclCommSuspend)
UNREVIEWED(ncclGetLsaMultimemDevicePointer)
UNREVIEWED(ncclGetMultimemDeviceLeInfo)
UNREVIEWED(ncclGetPeerDeviceLeInfo)
UNREVIEWED(ncclGetPeerDevicePointer)
UNREVIEWED(ncclSetEncryption)
UNREVIEWED(ncclSignal)
UNREVIEWED(ncclWaitSignal)
UNREVIEWED(ncclWinGetUserPtr)
