/* The least that any CUPTI tracer does: it takes launch callbacks and kernel records, and discards
 * them. The driver loads it through CUDA_INJECTION64_PATH. */
#include <cupti.h>
#include <stdlib.h>

enum {
    BUFFER_SIZE = 128 << 10
};

static void CUPTIAPI ignore_call(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                 const void *call)
{
    (void)data, (void)domain, (void)id, (void)call;
}

static void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *buffer = malloc(BUFFER_SIZE);
    *size = BUFFER_SIZE;
    *max_records = 0;
}

static void CUPTIAPI discard_buffer(CUcontext context, uint32_t stream, uint8_t *buffer,
                                    size_t size, size_t used)
{
    (void)context, (void)stream, (void)size, (void)used;
    free(buffer);
}

int InitializeInjection(void)
{
    CUpti_SubscriberHandle subscriber;
    if (cuptiSubscribe(&subscriber, ignore_call, NULL) ||
        cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API) ||
        cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API) ||
        cuptiActivityRegisterCallbacks(give_buffer, discard_buffer) ||
        cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL))
        abort();
    return 1;
}
