/* Streams, the default streams, and the implicit ordering against the legacy stream. */
#include "stream.h"

#include <stdlib.h>
#include <sys/param.h>

#include "graph.h"

static void notify_stream(CUpti_CallbackIdResource id, CUstream stream)
{
    notify_resource(id, (CUpti_ResourceData){stream->queue->context, {stream}});
}

CUstream stream_create(CUcontext context, unsigned flags, int priority)
{
    CUstream stream = handle_create(HANDLE_STREAM, sizeof *stream);
    stream->queue = queue_create(context, !(flags & CU_STREAM_NON_BLOCKING));
    stream->flags = flags;
    stream->priority = MAX(GREATEST_PRIORITY, MIN(priority, 0));
    sim_list_add(&context->streams, stream);
    notify_stream(CUPTI_CBID_RESOURCE_STREAM_CREATED, stream);
    return stream;
}

void stream_destroy(CUstream stream)
{
    notify_stream(CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING, stream);
    capture_forget_stream(stream);
    sim_list_remove(&stream->queue->context->streams, stream);
    queue_destroy(stream->queue);
    handle_revoke(stream);
    free(stream);
}

bool stream_is_legacy(CUstream stream)
{
    return stream == stream->queue->context->legacy_stream;
}

static CUstream per_thread_stream(CUcontext context)
{
    for (size_t i = 0; i < context->streams.count; i++) {
        CUstream stream = context->streams.items[i];
        if (stream->owner_tid == current_tid())
            return stream;
    }
    CUstream stream = stream_create(context, CU_STREAM_DEFAULT, 0);
    stream->owner_tid = current_tid();
    return stream;
}

static bool is_default_handle(CUstream handle)
{
    return !handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
}

static CUstream default_stream(CUcontext context, CUstream handle, bool per_thread)
{
    if (handle == CU_STREAM_PER_THREAD || (!handle && per_thread))
        return per_thread_stream(context);
    return context->legacy_stream;
}

CUresult stream_resolve(CUstream *stream)
{
    if (!is_default_handle(*stream)) {
        TRY(handle_check(*stream, HANDLE_STREAM));
        return (*stream)->queue->context->fault;
    }
    CUcontext context;
    TRY(context_get(&context));
    *stream = default_stream(context, *stream, call_is_per_thread());
    return CUDA_SUCCESS;
}

CUresult stream_use(CUstream *stream)
{
    TRY(stream_resolve(stream));
    return capture_check_use(*stream);
}

bool simgpu_identify_stream(CUcontext context, CUstream stream, bool per_thread,
                            struct sim_identity *identity)
{
    driver_lock();
    if (!context)
        context = simgpu_current_context(identity);
    if (is_default_handle(stream) && handle_is(context, HANDLE_CONTEXT) && context->active)
        stream = default_stream(context, stream, per_thread);
    bool live = stream && handle_is(stream, HANDLE_STREAM);
    if (live) {
        const struct queue *queue = stream->queue;
        *identity =
            (struct sim_identity){queue->context->device, queue->context->id, queue->stream_id};
    }
    driver_unlock();
    return live;
}

static void wait_for_queue(struct queue *waiter, struct queue *other)
{
    struct milestone *milestone = engine_mark(other);
    engine_enqueue_wait(waiter, milestone);
    milestone_release(milestone);
}

static void order_against_legacy_stream(struct queue *queue)
{
    const struct queue *legacy = queue->context->legacy_stream->queue;
    const struct sim_list *busy = engine_busy_queues();
    for (size_t i = 0; queue->blocking && i < busy->count; i++) {
        struct queue *other = busy->items[i];
        if (other != queue && other->blocking && other->context == queue->context &&
            (queue == legacy || other == legacy))
            wait_for_queue(queue, other);
    }
}

void stream_prepare(CUstream stream)
{
    engine_wait_for_room(stream->queue);
    order_against_legacy_stream(stream->queue);
}

CUresult stream_submit(CUstream stream, const struct task *task)
{
    TRY(stream_use(&stream));
    if (stream->capture) {
        capture_add(stream, node_type_for(task), task);
    } else {
        stream_prepare(stream);
        engine_enqueue(stream->queue, task, NULL);
    }
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority)
{
    CUcontext context;
    TRY(context_get(&context));
    if (!stream || flags > CU_STREAM_NON_BLOCKING)
        return CUDA_ERROR_INVALID_VALUE;
    *stream = stream_create(context, flags, priority);
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamCreate(CUstream *stream, unsigned flags)
{
    return sim_cuStreamCreateWithPriority(stream, flags, 0);
}

CUresult sim_cuStreamDestroy_v2(CUstream stream)
{
    TRY(handle_check(stream, HANDLE_STREAM));
    stream_destroy(stream);
    return CUDA_SUCCESS;
}

static CUresult check_host_may_observe(CUstream *stream)
{
    TRY(stream_use(stream));
    TRY(capture_check_not_capturing(*stream));
    return capture_check_unsafe_call();
}

CUresult sim_cuStreamSynchronize(CUstream stream)
{
    TRY(check_host_may_observe(&stream));
    if (stream_is_legacy(stream))
        order_against_legacy_stream(stream->queue);
    return engine_wait_for_queue(stream->queue);
}

CUresult sim_cuStreamQuery(CUstream stream)
{
    TRY(check_host_may_observe(&stream));
    engine_advance();
    return stream->queue->first ? CUDA_ERROR_NOT_READY : stream->queue->context->fault;
}

CUresult sim_cuStreamGetPriority(CUstream stream, int *priority)
{
    TRY(stream_resolve(&stream));
    *priority = stream->priority;
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamGetFlags(CUstream stream, unsigned *flags)
{
    TRY(stream_resolve(&stream));
    *flags = stream->flags;
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamGetId(CUstream stream, unsigned long long *id)
{
    TRY(stream_resolve(&stream));
    *id = stream->queue->stream_id;
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamGetCtx(CUstream stream, CUcontext *context)
{
    TRY(stream_resolve(&stream));
    *context = stream->queue->context;
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamGetDevice(CUstream stream, CUdevice *device)
{
    TRY(stream_resolve(&stream));
    *device = stream->queue->context->device;
    return CUDA_SUCCESS;
}
