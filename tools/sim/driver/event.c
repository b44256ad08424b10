/* Events. Each record makes a new milestone, so an earlier wait keeps the one it saw. */
#include <stdlib.h>

#include "stream.h"

CUresult sim_cuEventCreate(CUevent *event, unsigned flags)
{
    CUcontext context;
    TRY(context_get(&context));
    *event = handle_create(HANDLE_EVENT, sizeof **event);
    (*event)->context = context;
    (*event)->flags = flags;
    return CUDA_SUCCESS;
}

CUresult sim_cuEventDestroy_v2(CUevent event)
{
    TRY(handle_check(event, HANDLE_EVENT));
    handle_revoke(event);
    if (sim_switch_number(SIMGPU_EVENT_DESTROY_BLOCKS))
        engine_wait_for(milestone_retain(event->milestone));
    milestone_release(event->milestone);
    sim_list_finish(&event->capture_tips);
    free(event);
    return CUDA_SUCCESS;
}

void event_record(CUevent event, CUstream stream)
{
    milestone_release(event->milestone);
    event->milestone = engine_mark(stream->queue);
    event->capture_id = 0;
}

CUresult sim_cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags)
{
    TRY(handle_check(event, HANDLE_EVENT));
    TRY(stream_use(&stream));
    if (event->context != stream->queue->context)
        return logged(CUDA_ERROR_INVALID_HANDLE, "The event and the stream differ in context");
    bool external = flags & CU_EVENT_RECORD_EXTERNAL;
    if (external && !stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;

    if (external) {
        capture_add(stream, CU_GRAPH_NODE_TYPE_EVENT_RECORD,
                    &(struct task){TASK_RECORD, .event = event});
    } else if (stream->capture) {
        capture_record_event(event, stream);
    } else {
        stream_prepare(stream);
        event_record(event, stream);
    }
    return CUDA_SUCCESS;
}

CUresult sim_cuEventRecord(CUevent event, CUstream stream)
{
    return sim_cuEventRecordWithFlags(event, stream, CU_EVENT_RECORD_DEFAULT);
}

CUresult sim_cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    TRY(handle_check(event, HANDLE_EVENT));
    TRY(stream_use(&stream));
    if (stream->capture && flags & CU_EVENT_WAIT_EXTERNAL)
        capture_add(stream, CU_GRAPH_NODE_TYPE_WAIT_EVENT,
                    &(struct task){TASK_WAIT, .event = event});
    else if (stream->capture || event->capture_id)
        return capture_wait_event(stream, event);
    else
        engine_enqueue_wait(stream->queue, event->milestone);
    return CUDA_SUCCESS;
}

static CUresult check_host_may_observe(CUevent event)
{
    TRY(handle_check(event, HANDLE_EVENT));
    TRY(capture_check_event_query(event));
    engine_advance();
    return event->context->fault;
}

CUresult sim_cuEventQuery(CUevent event)
{
    TRY(check_host_may_observe(event));
    return event->milestone && !event->milestone->reached ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult sim_cuEventSynchronize(CUevent event)
{
    TRY(check_host_may_observe(event));
    CUcontext context = event->context;
    engine_wait_for(milestone_retain(event->milestone));
    return context->fault;
}

CUresult sim_cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end)
{
    TRY(check_host_may_observe(start));
    TRY(check_host_may_observe(end));
    if (!start->milestone || !end->milestone ||
        (start->flags | end->flags) & CU_EVENT_DISABLE_TIMING)
        return CUDA_ERROR_INVALID_HANDLE;
    if (!start->milestone->reached || !end->milestone->reached)
        return CUDA_ERROR_NOT_READY;
    *milliseconds = (float)(int64_t)(end->milestone->time - start->milestone->time) / 1e6F;
    return CUDA_SUCCESS;
}

CUresult sim_cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    return sim_cuEventElapsedTime_v2(milliseconds, start, end);
}
