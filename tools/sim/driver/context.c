/* Contexts: the primary one of each device, explicit ones, and each thread's stack of them. */
#include "memory.h"
#include "stream.h"

#define MAX_CONTEXT_DEPTH 16

static struct primary {
    CUcontext context;
    unsigned references;
} primaries[MAX_DEVICES];

/* Keeps destroyed contexts reachable. */
static struct sim_list all_contexts;

static _Thread_local struct {
    CUcontext current;
    CUcontext below[MAX_CONTEXT_DEPTH];
    int depth;
} stack;

static CUcontext context_create(CUdevice device)
{
    CUcontext context = handle_create(HANDLE_CONTEXT, sizeof *context);
    context->device = device;
    sim_list_add(&all_contexts, context);
    return context;
}

static void activate(CUcontext context)
{
    static uint32_t last_id;
    if (context->active)
        return;
    context->id = ++last_id;
    context->active = true;
    context->fault = CUDA_SUCCESS;
    context->peers = 0;
    context->limits[CU_LIMIT_STACK_SIZE] = 1024;
    context->limits[CU_LIMIT_PRINTF_FIFO_SIZE] = 8 << 20;
    context->limits[CU_LIMIT_MALLOC_HEAP_SIZE] = 8 << 20;
    notify_resource(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, (CUpti_ResourceData){context});
    context->legacy_stream = stream_create(context, CU_STREAM_DEFAULT, 0);
}

static void deactivate(CUcontext context)
{
    if (!context->active)
        return;
    engine_wait_for_context(context);
    notify_resource(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, (CUpti_ResourceData){context});
    while (context->streams.count)
        stream_destroy(context->streams.items[context->streams.count - 1]);
    memory_free_all(context);
    context->active = false;
}

static CUcontext primary_of(CUdevice device)
{
    if (!primaries[device].context)
        primaries[device].context = context_create(device);
    return primaries[device].context;
}

CUresult context_get(CUcontext *context)
{
    *context = stack.current;
    if (!*context)
        return CUDA_ERROR_INVALID_CONTEXT;
    return (*context)->active ? (*context)->fault : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult simgpu_context_fault(void)
{
    return stack.current ? __atomic_load_n(&stack.current->fault, __ATOMIC_RELAXED) : CUDA_SUCCESS;
}

CUresult simgpu_ensure_context(void)
{
    TRY(simgpu_init());
    driver_lock();
    if (!stack.current || !stack.current->active) {
        CUdevice device = stack.current ? stack.current->device : 0;
        stack.current = primary_of(device);
        primaries[device].references++;
        activate(stack.current);
    }
    driver_unlock();
    return CUDA_SUCCESS;
}

CUcontext simgpu_current_context(struct sim_identity *identity)
{
    CUcontext context = stack.current;
    *identity =
        context ? (struct sim_identity){context->device, context->id} : (struct sim_identity){0};
    return context;
}

bool simgpu_identify_context(CUcontext context, struct sim_identity *identity)
{
    if (!context)
        return simgpu_current_context(identity);
    driver_lock();
    bool live = handle_is(context, HANDLE_CONTEXT);
    if (live)
        *identity = (struct sim_identity){context->device, context->id};
    driver_unlock();
    return live;
}

CUresult sim_cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    TRY(device_check(device));
    *context = primary_of(device);
    primaries[device].references++;
    activate(*context);
    return CUDA_SUCCESS;
}

CUresult sim_cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    TRY(device_check(device));
    if (!primaries[device].references)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (!--primaries[device].references)
        deactivate(primary_of(device));
    return CUDA_SUCCESS;
}

CUresult sim_cuDevicePrimaryCtxReset_v2(CUdevice device)
{
    TRY(device_check(device));
    deactivate(primary_of(device));
    return CUDA_SUCCESS;
}

CUresult sim_cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    TRY(device_check(device));
    *flags = primary_of(device)->flags;
    *active = primary_of(device)->active;
    return CUDA_SUCCESS;
}

CUresult sim_cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags)
{
    TRY(device_check(device));
    primary_of(device)->flags = flags;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxPushCurrent_v2(CUcontext context)
{
    TRY(handle_check(context, HANDLE_CONTEXT));
    if (stack.depth == MAX_CONTEXT_DEPTH)
        sim_fail("more than %d contexts pushed on one thread", MAX_CONTEXT_DEPTH);
    stack.below[stack.depth++] = stack.current;
    stack.current = context;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxPopCurrent_v2(CUcontext *context)
{
    if (!stack.current)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (context)
        *context = stack.current;
    stack.current = stack.depth ? stack.below[--stack.depth] : NULL;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxSetCurrent(CUcontext context)
{
    if (!context)
        return stack.current ? sim_cuCtxPopCurrent_v2(NULL) : CUDA_SUCCESS;
    TRY(handle_check(context, HANDLE_CONTEXT));
    stack.current = context;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxGetCurrent(CUcontext *context)
{
    *context = stack.current;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device)
{
    TRY(device_check(device));
    *context = context_create(device);
    (*context)->flags = flags;
    activate(*context);
    return sim_cuCtxPushCurrent_v2(*context);
}

CUresult sim_cuCtxCreate_v4(CUcontext *context, CUctxCreateParams *options, unsigned flags,
                            CUdevice device)
{
    return sim_cuCtxCreate_v2(context, flags, device);
}

CUresult sim_cuCtxDestroy_v2(CUcontext context)
{
    TRY(handle_check(context, HANDLE_CONTEXT));
    deactivate(context);
    handle_revoke(context);
    return stack.current == context ? sim_cuCtxPopCurrent_v2(NULL) : CUDA_SUCCESS;
}

CUresult sim_cuCtxGetDevice_v2(CUdevice *device, CUcontext context)
{
    context = context ? context : stack.current;
    TRY(handle_check(context, HANDLE_CONTEXT));
    *device = context->device;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxGetDevice(CUdevice *device)
{
    return sim_cuCtxGetDevice_v2(device, NULL);
}

CUresult sim_cuCtxGetId(CUcontext context, unsigned long long *id)
{
    context = context ? context : stack.current;
    TRY(handle_check(context, HANDLE_CONTEXT));
    *id = context->id;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxSynchronize_v2(CUcontext context)
{
    context = context ? context : stack.current;
    TRY(handle_check(context, HANDLE_CONTEXT));
    TRY(capture_check_context_sync(context));
    return engine_wait_for_context(context);
}

CUresult sim_cuCtxSynchronize(void)
{
    return sim_cuCtxSynchronize_v2(NULL);
}

CUresult sim_cuCtxGetLimit(size_t *value, CUlimit limit)
{
    CUcontext context;
    TRY(context_get(&context));
    if ((unsigned)limit >= CU_LIMIT_MAX)
        return CUDA_ERROR_UNSUPPORTED_LIMIT;
    *value = context->limits[limit];
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxSetLimit(CUlimit limit, size_t value)
{
    CUcontext context;
    TRY(context_get(&context));
    if ((unsigned)limit >= CU_LIMIT_MAX)
        return CUDA_ERROR_UNSUPPORTED_LIMIT;
    context->limits[limit] = value;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
    if (least)
        *least = 0;
    if (greatest)
        *greatest = GREATEST_PRIORITY;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
    CUcontext context;
    TRY(context_get(&context));
    TRY(handle_check(peer, HANDLE_CONTEXT));
    uint64_t bit = UINT64_C(1) << peer->device;
    if (context->peers & bit)
        return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
    context->peers |= bit;
    return CUDA_SUCCESS;
}
