/* Functions of later NCCL releases. The newest PyTorch cannot be loaded without them. */
#include "sim_fail.h"

#define UNREVIEWED(name)                  \
    __attribute__((weak)) void name(void) \
    {                                     \
        sim_unreviewed(#name);            \
    }

UNREVIEWED(ncclAllGatherConfig)
UNREVIEWED(ncclAllReduceConfig)
UNREVIEWED(ncclAlltoAllConfig)
UNREVIEWED(ncclBroadcastConfig)
UNREVIEWED(ncclCommGetUniqueId)
UNREVIEWED(ncclCommGrow)
UNREVIEWED(ncclCommMemStats)
UNREVIEWED(ncclCommResume)
UNREVIEWED(ncclCommSuspend)
UNREVIEWED(ncclGatherConfig)
UNREVIEWED(ncclGetLsaMultimemDevicePointer)
UNREVIEWED(ncclGetMultimemDeviceLeInfo)
UNREVIEWED(ncclGetPeerDeviceLeInfo)
UNREVIEWED(ncclGetPeerDevicePointer)
UNREVIEWED(ncclPutSignal)
UNREVIEWED(ncclReduceConfig)
UNREVIEWED(ncclReduceScatterConfig)
UNREVIEWED(ncclSetEncryption)
UNREVIEWED(ncclSignal)
UNREVIEWED(ncclWaitSignal)
UNREVIEWED(ncclWinGetUserPtr)
