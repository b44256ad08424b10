/* A tool for CUDA_INJECTION64_PATH that asks of CUPTI what the recorder does, and throws it away.
 * BARE_CALLBACKS is none, driver or both. What this costs a job, no recorder can save. */
#include <cupti.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BUFFER_SIZE = 128 << 10
};

#define CALL(function, ...) check(((__typeof__(function) *)dlsym(cupti, #function))(__VA_ARGS__))

static void check(CUptiResult result)
{
    if (result == CUPTI_SUCCESS)
        return;
    fprintf(stderr, "the bare client failed with CUPTI's error %d\n", result);
    exit(EXIT_FAILURE);
}

static void CUPTIAPI ignore(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                            const void *data)
{
    (void)unused, (void)domain, (void)id, (void)data;
}

static void CUPTIAPI give(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *buffer = malloc(BUFFER_SIZE);
    *size = *buffer ? BUFFER_SIZE : 0;
    *max_records = 0;
}

static void CUPTIAPI take(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                          size_t used)
{
    (void)context, (void)stream, (void)size, (void)used;
    free(buffer);
}

int InitializeInjection(void)
{
    void *cupti = dlopen("libcupti.so.13", RTLD_LAZY | RTLD_NOLOAD)
                      ?: dlopen("libcupti.so.12", RTLD_LAZY | RTLD_NOLOAD);
    const char *callbacks = getenv("BARE_CALLBACKS") ?: "none";
    CUpti_SubscriberHandle subscriber;
    check(cupti ? CUPTI_SUCCESS : CUPTI_ERROR_NOT_INITIALIZED);
    CALL(cuptiSubscribe, &subscriber, ignore, NULL);
    if (strcmp(callbacks, "none") != 0)
        CALL(cuptiEnableDomain, 1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
    if (strcmp(callbacks, "both") == 0)
        CALL(cuptiEnableDomain, 1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API);
    CALL(cuptiActivityRegisterCallbacks, give, take);
    CALL(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    CALL(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_MEMCPY);
    CALL(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_MEMSET);
    /* For the runner, which must not time a client that was never loaded. */
    puts("bare client attached");
    fflush(stdout);
    return 1;
}
