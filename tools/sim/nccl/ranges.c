/* The NVTX range that NCCL puts around each call, in a domain of its own. */
#include <nvtx3/nvToolsExt.h>

#include "internal.h"

static nvtxDomainHandle_t domain(void)
{
    static _Atomic nvtxDomainHandle_t known;
    if (!known)
        known = nvtxDomainCreateA("NCCL");
    return known;
}

void range_push(const char *name)
{
    nvtxEventAttributes_t attributes = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                        .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                        .message.ascii = name};
    nvtxDomainRangePushEx(domain(), &attributes);
}

ncclResult_t range_pop(ncclResult_t result)
{
    nvtxDomainRangePop(domain());
    return result;
}
